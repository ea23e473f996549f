// Only the run knows whether these streams meet. One iteration at a time takes over 90,000 cycles.
// VLIW: PV_444_4 Cl_4_111_4 most-cycles=40000
#include "Inputs/show.h"

static volatile int hidden;
static float data[4000] = {1, 2, 3, [2000] = 4, [3999] = 5};

APART static void blend(float *to, const float *from, int count, int stride) {
    for (int i = 0; i < count; i++)
        to[i * stride] = (to[i * stride] + from[i * stride]) * 0.5f + 1;
}

static void run(int to, int from, int count, int stride) {
    int zero = hidden;
    blend(data + to + zero, data + from + zero, count + zero, stride + zero);
    mix_double(1000 * (data[to] + data[to + (count - 1) * stride])), show();
}

int main(void) {
    run(0, 2000, 2000, 1);
    run(3999, 1999, 2000, -1);
    run(0, 1, 2000, 2);
    run(0, 0, 2000, 1);
    run(1, 0, 40, 1);
    run(39, 0, 40, 1);
    run(0, 39, 40, 0);
    run(100, 102, 40, -2);
}

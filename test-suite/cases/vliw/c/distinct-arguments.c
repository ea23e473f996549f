// The kernel always gets two different arrays, so its iterations can overlap. One at a time they take 12 cycles.
// VLIW: PV_444_8 most-cycles=16000
#include "Inputs/show.h"

static volatile int length = 2000;
static float one[2000] = {1, 2, 3}, other[2000];

APART static void kernel(const float *x, float *y, int n) {
    for (int i = 0; i < n; i++)
        y[i] = x[i] * 0.5f + 1;
}

int main(void) {
    kernel(one, other, length), kernel(other, one, length), kernel(one, other, length);
    mix_double(other[2]), mix_double(one[1999]), show();
}

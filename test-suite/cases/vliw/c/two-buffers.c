// Each way of alternating between buffers, for odd and even counts. One iteration at a time takes over 100,000 cycles.
// VLIW: PV_444_8 most-cycles=60000
#include "Inputs/show.h"

static volatile int rounds = 7, length = 250;
static float buffers[2][256] = {{1, 2, 3, 4}};

#define SMOOTH(to, from)        \
    for (int i = 1; i < n; i++) \
        (to)[i] = ((from)[i - 1] + (from)[i + 1]) * 0.5f + 1

APART static void swapped(int count, int n) {
    float *from = buffers[0], *to = buffers[1];
    for (int round = 0; round < count; round++) {
        SMOOTH(to, from);
        float *was = from;
        from = to, to = was;
    }
}

APART static void toggled(int count, int n) {
    for (int round = 0, from = 0; round < count; round++, from = 1 - from)
        SMOOTH(buffers[1 - from], buffers[from]);
}

APART static void by_parity(int count, int n) {
    for (int round = 0; round < count; round++)
        SMOOTH(buffers[(round + 1) & 1], buffers[round & 1]);
}

int main(void) {
    for (int count = rounds; count < rounds + 2; count++) {
        swapped(count, length), toggled(count, length), by_parity(count, length);
        mix_double(buffers[0][3]), mix_double(buffers[1][249]), show();
    }
}

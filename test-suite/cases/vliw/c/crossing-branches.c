// Both arms of the first test lead to both arms of the second. With branches, this takes over 30,000 cycles.
// VLIW: PV_444_4 most-cycles=14000
#include "Inputs/show.h"

static volatile unsigned step = 5701;
static int folded[2000];

int main(void) {
    for (unsigned i = 0, by = step; i < COUNT(folded); i++) {
        int z = (int)(by * i & 65535) - 32768;
        if (z > 16384)
            z = 32768 - z;
        else if (z < -16384)
            z = -32768 - z;
        folded[i] = z >= 0 ? z / 8 - 8192 : z * 3 + 8192;
    }
    for (int i = 0; i < COUNT(folded); i += 97)
        mix(folded[i]);
    show();
}

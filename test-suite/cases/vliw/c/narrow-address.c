// LLVM folds the low byte of an address into a constant, which no relocation can hold.
// VLIW: PV_222_4 -O3
#include "Inputs/show.h"

static unsigned char text[40] = "the low byte of a difference";
static volatile int length = 30;

int main(void) {
    unsigned char *end = text + length, index = 0;
    for (unsigned char *at = text; at != end; index = ++at - text)
        mix(index * *at);
    show();
}

// Only another cluster can spill the return address, and it sees that register a cycle late.
// VLIW: Inputs/slow-reads.toml
#include "Inputs/show.h"

APART static int depth(int n) {
    mix(n);
    return n > 0 ? 3 * depth(n - 1) ^ n : 1;
}

static volatile int start = 5;

int main(void) {
    mix(depth(start));
    show();
}

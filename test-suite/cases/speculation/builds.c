// SPECULATE: Inputs/scatter.c commits=scatter plugin
// SPECULATE: Inputs/scatter.c commits=scatter -flto
// SPECULATE: Inputs/scatter.c commits=scatter -flto=thin -O3
// SPECULATE: Inputs/scatter.c commits=scatter -g -O1 -no-pie
// SPECULATE: Inputs/scatter.c commits=scatter -Os -static -fstack-protector-all -Wl,--gc-sections
// SPECULATE: Inputs/scatter.c no-commits=scatter -O0
#include <stdint.h>
#include <stdio.h>

uint64_t scatter(void);

int main(void) { printf("%llx\n", (unsigned long long)scatter()); }

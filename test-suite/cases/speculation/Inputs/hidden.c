#include <stdint.h>

extern uint64_t table[];

uint64_t look_up(unsigned index) { return table[index]; }
uint64_t square(uint64_t x) { return x * x; }

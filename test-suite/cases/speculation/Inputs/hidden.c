#include <stdint.h>

extern uint64_t table[];
extern __thread uint64_t bias;

uint64_t look_up(unsigned index) { return table[index] + bias; }
uint64_t square(uint64_t x) { return x * x; }

// Sums in which only the low word of an addend is a constant.
// LIKE-GCC: atmega328p attiny85 -O0 -Os -O2
// LIKE-GCC: atmega328p -Os plugin

#include <stdint.h>

uint32_t in_a, in_b, sum;
uint64_t in_wide, wide_sum;

int main(void) {
  sum = (in_a << 16 | 0x1234) + in_b;
  wide_sum = ((in_wide & 0xffffffff00000000) | 1) + in_b;
  return 0;
}

// A difference of nearly equal numbers is the slowest.
//
// WCET: difference atmega328p gcc -Os within=1.05 runs=300

#include <stdint.h>

uint32_t in_a = 0x3f7fffff, in_b = 0x3f800000;
float result;

__attribute__((noinline)) float difference(float a, float b) { return a - b; }

int main(void) {
  float a, b;
  __builtin_memcpy(&a, &in_a, sizeof a);
  __builtin_memcpy(&b, &in_b, sizeof b);
  result = difference(a, b);
  return 0;
}

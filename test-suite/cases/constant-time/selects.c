// A comparison that only chooses values becomes a padded branch where that is faster, in and out of
// regions, and for numbers of every width.
// SINGLE-PATH: choose constant-time avr runs=60
// SINGLE-PATH: choose constant-time atmega328p -O0 -O2 runs=60
//
// The branch takes the flags of a 32-bit comparison as they are, and no instruction needs a skip.
// RUN: takt-cc %{atmega328p} -Os -S %s -o - | FileCheck %s
// CHECK-LABEL: {{^}}reduce:
// CHECK: cpc
// CHECK-NEXT: cpc
// CHECK-NEXT: cpc
// CHECK-NOT: cpi
// CHECK: br{{lo|sh}}
// CHECK-NOT: sbr
// CHECK: .Lfunc_end0
#include <stdint.h>
#include <takt.h>

uint32_t in_a, in_b, wide[3];
int16_t in_x, in_y, low, high;
uint8_t in_mode;

TAKT_CONSTANT_TIME uint32_t reduce(uint32_t a, uint32_t modulus) {
  return a >= modulus ? a - modulus : a;
}

TAKT_CONSTANT_TIME void choose(uint32_t a, uint32_t b, int16_t x, int16_t y, uint8_t mode) {
  low = x < y ? x : y;
  high = x < y ? y : x;
  wide[0] = a >= b ? a - b : a;
  if ((mode & 1 && x != y) || a == b) {
    wide[1] = (int32_t)a < (int32_t)b ? a + 77 : b ^ a;
    wide[2] += a > 100000 ? b : 0;
  }
}

int main(void) {
  choose(in_a, in_b, in_x, in_y, in_mode);
  return reduce(in_a, in_b) & 0x7fff;
}

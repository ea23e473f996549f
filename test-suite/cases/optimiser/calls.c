// A caller counts on the registers that its callee leaves alone, unless the linker may choose another.
// LIKE-GCC: atmega328p attiny85 -Os -O2 Inputs/strong.c
// LIKE-GCC: atmega328p attiny85 -Os -mcall-prologues Inputs/strong.c
// WCET: mix atmega328p -Os -mcall-prologues Inputs/strong.c within=1.05
//
// RUN: takt-cc -mmcu=atmega328p -Os -mcall-prologues -S %s -o - | FileCheck %s
// CHECK-LABEL: around_known:
// CHECK-NOT:   push
// CHECK:       ret
// CHECK-LABEL: mix:
// CHECK:       __prologue_saves__
// CHECK:       __epilogue_restores__

#include <stdint.h>

#define APART __attribute__((noinline))

uint32_t in_values[4], result;
volatile uint8_t port;

APART static void known(uint8_t value) { port = value; }
__attribute__((weak)) void replaced(uint8_t value) { port = value; }

APART uint16_t around_known(uint8_t a, uint16_t b) {
  known(a);
  return a + b;
}

APART uint32_t mix(uint32_t a, uint32_t b, uint32_t c) {
  volatile uint8_t local[70];
  local[a & 63] = b;
  replaced(a);
  uint32_t d = (a ^ b) + c;
  replaced(d);
  return a + (b ^ c) - d + local[a & 63];
}

int main(void) {
  result = mix(in_values[0], in_values[1], in_values[2]) + around_known(in_values[3], result);
  return 0;
}

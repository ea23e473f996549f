// Arms with routines and loops are padded, so the time is that of the dearest and not of all.
// SINGLE-PATH: evaluate constant-time avr runs=60
// SINGLE-PATH: evaluate constant-time atmega328p -O2 plugin
// RUN: takt-cc %{atmega328p} -Os %s -o %t && takt verify %t | FileCheck %s
// CHECK: evaluate: constant time holds: {{[3-7][0-9][0-9]}} cycles
//
// The newer cores have no simulator, so only the proof, with its own count of cycles, checks them.
// RUN: takt-cc -mmcu=attiny3216 -Os -nostartfiles -nostdlib -Wl,-e,main %s -o %t && takt verify %t | FileCheck %s
// RUN: takt-cc -mmcu=atxmega128a1 -Os -nostartfiles -nostdlib -Wl,-e,main %s -o %t
// RUN: takt verify %t | FileCheck %s --check-prefix=XMEGA
// XMEGA: evaluate: constant time holds
#include <stdint.h>
#include <takt.h>

uint8_t in_operation, bytes[8];
uint32_t in_a, in_b, result;
float real;

TAKT_CONSTANT_TIME uint32_t evaluate(uint8_t operation, uint32_t a, uint32_t b) {
  switch (operation) {
  case 0:
    return a / (b | 1);
  case 1:
    return a * b;
  case 2:
    return (uint16_t)a % ((uint16_t)b | 1);
  case 3:
    return a << (b & 31);
  case 4:
    real = (int16_t)a / 3.5f;
    return 0;
  case 5:
    for (uint8_t i = 0; i < 8; i++)
      bytes[i] += a >> i;
    return 1;
  case 6:
    real = (float)a * 0.25f - (uint16_t)b;
    return real > 100.0f;
  default:
    return (int32_t)(a >> 1) / (int32_t)(b | 1);
  }
}

int main(void) {
  result = evaluate(in_operation & 7, in_a, in_b);
  return 0;
}

// Both threads want more registers than any partition leaves them. The primary borrows pointers, r0
// and r1 for its copy, its product and its call, and the secondary's library routines are recoloured.
//
// TIMED: atmega328p -O2 -ftakt-partition=2:4:4 runs=3
// TIMED: atmega328p -Os -ftakt-partition=0:0:4 runs=3
// TIMED: atmega2560 -Os -ftakt-partition=2:6:12 runs=3
// TIMED: atmega328p -Os -ftakt-partition=0+4:2+4:4+6 runs=3
// TIMED: atmega328p -Os -ftakt-partition=0+6:0+10:0+14 runs=3
// TIMED: attiny85 -Os -ftakt-partition=2:4:6 runs=3
//
// With registers of its own, a call is the loading of its two control registers and nothing else.
// RUN: takt-cc -mmcu=atmega328p -Os -ftakt-partition=2:4:8 %s -o %t
// RUN: llvm-objdump -d --no-show-raw-insn --disassemble-symbols=transmit.integrated %t | FileCheck %s
// CHECK: ldi r17, {{.*[[:space:]].*}}ldi r16, {{.*[[:space:]].*}}ret

#include <avr/io.h>
#include <takt.h>

uint8_t in_frames[3][6], in_scale;
int16_t in_samples[6];
uint8_t frame[6];
uint16_t sent;
int32_t quotient;
float mean;

__attribute__((noinline)) static uint16_t mix(uint16_t sum, uint8_t byte) { return sum % 251 + byte; }

static void transmit(void) {
  uint16_t sum = 0;
  for (uint8_t number = 0; number < 3; number++) {
    __builtin_memcpy(frame, in_frames[number], sizeof frame);
    sum = mix(sum, frame[0]);
    takt_start();
    PORTB = 0;
    uint8_t parity = 0, ones = 0;
    for (const uint8_t *next = frame; next != frame + sizeof frame; next++) {
      uint8_t byte = *next * in_scale;
      for (uint8_t bit = 0; bit < 8; bit++, byte >>= 1) {
        takt_after(400);
        PORTB = byte & 1;
        parity ^= byte;
        ones += byte & 1;
      }
    }
    sum += parity + ones;
  }
  sent = sum;
}

static void compute(void) {
  int32_t total = 0, squares = 1;
  for (uint8_t i = 0; i < 6; i++) {
    total += in_samples[i];
    squares += (int32_t)in_samples[i] * (in_samples[i] / 8);
  }
  quotient = total * 1000 / squares;
  mean = (float)total / 6;
}

int main(void) { TAKT_INTEGRATE(transmit, compute); }

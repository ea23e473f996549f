// What a thread spills goes to static memory, so it needs no frame.
//
// TIMED: atmega328p -Os runs=2
// RUN: takt-cc -mmcu=atmega328p -Os -c %s -o %t
// RUN: llvm-objdump -d --mcpu=atmega328p %t | FileCheck %s --implicit-check-not='Y+'
// CHECK: <transmit.integrated>:

#include <avr/io.h>
#include <takt.h>

volatile uint32_t in_words[9];
volatile uint32_t reversed[9];

static void transmit(void) {
  for (uint8_t i = 0; i < 20; i++) {
    takt_after(100);
    PORTB = i;
  }
}

static void reverse(void) {
  uint32_t a = in_words[0], b = in_words[1], c = in_words[2], d = in_words[3], e = in_words[4];
  uint32_t f = in_words[5], g = in_words[6], h = in_words[7], i = in_words[8];
  reversed[0] = i, reversed[1] = h, reversed[2] = g, reversed[3] = f, reversed[4] = e;
  reversed[5] = d, reversed[6] = c, reversed[7] = b, reversed[8] = a;
}

int main(void) {
  TAKT_INTEGRATE(transmit, reverse);
  return reversed[0] ^ reversed[4] >> 8 ^ reversed[8] >> 16;
}

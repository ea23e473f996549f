// A gap outlasts many budgets, so the secondary's is topped up with no return to the primary. The
// lengths leave different rests, and the longest needs a second call.
//
// TIMED: atmega328p -Os -DGAP=10000 runs=3 most-cycles=82000
// TIMED: atmega2560 attiny85 -O2 -DGAP=1667 runs=3
// TIMED: atmega328p -Os -DGAP=70000 runs=1
// TIMED: atmega328p -Os -DGAP=520 -ftakt-partition=0+2:0+4:0+6 runs=3
//
// RUN: takt-cc -mmcu=atmega328p -Os -DGAP=10000 %s -o %t
// RUN: llvm-objdump -d --no-show-raw-insn --disassemble-symbols=transmit.integrated %t | FileCheck %s
// CHECK: breq {{.*[[:space:]].*}}subi r16, {{.*[[:space:]].*}}ret

#include <avr/io.h>
#include <takt.h>

uint8_t in_text[4], in_seeds[100];
uint16_t steps, longest;

static void transmit(void) {
  for (uint8_t i = 0; i < 4; i++) {
    takt_after(GAP);
    PORTB = in_text[i];
    takt_after(100);
    PORTB = 0;
    takt_after(GAP + 150);
    PORTB = i;
  }
}

static void collatz(void) {
  for (uint8_t i = 0; i < sizeof in_seeds; i++) {
    uint16_t length = 0;
    for (uint16_t n = (in_seeds[i] & 1) + i + 1; n != 1; length++)
      if (n & 1) {
        n = 3 * n + 1;
        steps++;
      } else
        do
          n >>= 1;
        while (!(n & 1));
    if (length > longest)
      longest = length;
  }
}

int main(void) {
  TAKT_INTEGRATE(transmit, collatz);
  return 0;
}

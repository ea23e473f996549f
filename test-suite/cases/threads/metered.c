// The secondary's paths differ widely in time, so it counts its cycles rather than pad them.
//
// TIMED: atmega328p -Os runs=4 most-cycles=50000
// TIMED: atmega2560 attiny85 -O2 runs=4

#include <avr/io.h>
#include <takt.h>

uint8_t in_text[4];
uint16_t in_seeds[50];
uint16_t steps, longest;

static void transmit(void) {
  for (uint8_t i = 0; i < 200; i++) {
    takt_after(240);
    PORTB = in_text[i % 4];
  }
}

static void collatz(void) {
  for (uint8_t i = 0; i < 50; i++) {
    uint16_t length = 0;
    for (uint16_t n = in_seeds[i] % 128 + 1; n != 1; length++)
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

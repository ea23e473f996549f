// Lengths from a table, and from arithmetic on a choice. A division that fits no gap is done first.
//
// TIMED: attiny85 -O0 -Os runs=8

#include <avr/io.h>
#include <takt.h>

uint8_t in_count, in_byte;

static const struct {
  uint8_t phases;
  uint16_t period;
} ramp[4] = {{1, 900}, {3, 500}, {2, 320}, {6, 300}};

TAKT_TIMED void steps(uint8_t count) {
  for (uint8_t i = 0; i < count; i++) {
    takt_after(ramp[i & 3].period);
    PORTB = ramp[i & 3].phases;
  }
}

TAKT_TIMED void pulses(uint8_t byte) {
  int low = 10;
  for (int i = 0; i < 8; i++, byte <<= 1) {
    int high = byte & 0x80 ? 20 : 10;
    takt_after(low);
    PORTB |= 1;
    takt_after(high);
    PORTB &= ~1;
    low = 30 - high;
  }
}

TAKT_TIMED void digits(uint8_t number, uint8_t base) {
  takt_start();
  PORTB = 0;
  takt_after(8);
  PORTB = number / base;
  takt_after(8);
  PORTB = number % base;
}

int main(void) {
  steps(in_count & 7);
  pulses(in_byte);
  digits(in_byte, in_count | 1);
  return 0;
}

// Gaps that are chosen or computed at run time, fractions, and windows.
//
// TIMED: atmega328p atmega2560 attiny85 all-levels runs=8

#define F_CPU 16000000
#include <avr/io.h>
#include <takt.h>

uint8_t in_bits, in_width, in_count;
uint16_t in_period;

TAKT_TIMED void pulse_widths(uint8_t bits) {
  for (uint8_t i = 0; i < 8; i++, bits >>= 1) {
    takt_start();
    PORTB = 1;
    takt_after(bits & 1 ? 40 : 20);
    PORTB = 0;
  }
}

TAKT_TIMED void servo(uint8_t width, uint16_t period) {
  takt_start();
  PORTB = 2;
  takt_after(60 + width);
  PORTB = 0;
  takt_after(200UL + period);
  PORTB = 2;
}

TAKT_TIMED void clock(uint8_t count) {
  for (uint16_t i = 0; i <= count; i++) {
    takt_after_ratio(F_CPU, 115200);
    PORTB = i;
    takt_after_ns(2010);
    DDRB = i;
  }
}

TAKT_TIMED_UNMASKED void loose(uint8_t count) {
  do {
    takt_within(10, 60);
    PORTB = count;
    if (count & 4)
      in_period = in_period * 5 + 1;
  } while (count--);
}

int main(void) {
  pulse_widths(in_bits);
  servo(in_width, in_period % 3000);
  clock(in_count);
  loose(in_count % 16);
  return 0;
}

// WS2812 at 8 MHz: ten cycles a bit, which needs unrolling and work moved between gaps.
//
// TIMED: atmega328p attiny85 all-levels runs=4

#include <avr/io.h>
#include <takt.h>

uint8_t in_colours[9], in_count;

TAKT_TIMED void show(const uint8_t *colours, uint16_t count) {
  uint8_t high = PORTB | 1, low = high & ~1;
  while (count--) {
    uint8_t byte = *colours++;
    for (uint8_t i = 0; i < 8; i++) {
      takt_after(4);
      PORTB = high;
      takt_after(3);
      PORTB = byte & 0x80 ? high : low;
      takt_after(3);
      PORTB = low;
      byte <<= 1;
    }
  }
}

int main(void) {
  show(in_colours, in_count % 10);
  return 0;
}

/* A strip of WS2812 LEDs on PB0, at 800 kHz. F_CPU is 8 MHz or more. */

#include <avr/io.h>
#include <stdint.h>
#include <takt.h>

#define STRIP _BV(PB0)

struct colour {
  uint8_t green, red, blue;
};

/* The LEDs take their colours once the line has then been low for 50 us. */
TAKT_TIMED static void ws2812_show(const struct colour *colours, uint16_t count) {
  const uint8_t low = PORTB & ~STRIP, high = low | STRIP;
  const uint8_t *next = (const uint8_t *)colours, *end = (const uint8_t *)(colours + count);
  while (next != end) {
    uint8_t byte = *next++;
    for (uint8_t bit = 0; bit < 8; bit++) {
      takt_after(TAKT_NS(500));
      PORTB = high;
      takt_after(TAKT_NS(375));
      PORTB = byte & 0x80 ? high : low;
      takt_after(TAKT_NS(375));
      PORTB = low;
      byte <<= 1;
    }
  }
}

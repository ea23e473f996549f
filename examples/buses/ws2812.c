/* Moves a gradient along a strip of LEDs.

   takt-cc -mmcu=atmega328p -Os -DF_CPU=8000000 ws2812.c -o ws2812.elf */

#include "ws2812.h"
#include <util/delay_basic.h>

enum { LEDS = 30 };

static struct colour strip[LEDS];

int main(void) {
  DDRB |= STRIP;
  for (uint8_t frame = 0;; frame++) {
    for (uint8_t led = 0; led < LEDS; led++) {
      uint8_t red = 8 * led + frame;
      strip[led] = (struct colour){.red = red, .green = 255 - red, .blue = frame};
    }
    ws2812_show(strip, LEDS);
    _delay_loop_2(TAKT_NS(1000000) / 4);
  }
}

/* Shows frames that a host sends without pause. The next frame arrives while the LEDs get the last
   one, when an interrupt would ruin their timing and masking it would lose bytes.

   takt-cc -mmcu=atmega328p -Os -DF_CPU=16000000 ws2812_serial.c -o ws2812_serial.elf */

#define BAUD 250000

#include "serial.h"
#include "ws2812.h"

enum { LEDS = 30 };

static struct colour frames[2][LEDS];
static uint8_t shown;

static void show(void) { ws2812_show(frames[shown], LEDS); }

static void receive(void) {
  uint8_t *bytes = (uint8_t *)frames[!shown];
  for (uint8_t i = 0; i < sizeof *frames; i++)
    bytes[i] = serial_read_promptly();
}

int main(void) {
  DDRB |= STRIP;
  serial_open();
  for (;;) {
    TAKT_INTEGRATE(show, receive);
    shown = !shown;
  }
}

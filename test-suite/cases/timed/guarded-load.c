// A load must not move above the test that guards its address, though that would make the gap fit.
//
// REJECT: atmega328p -Os

#include <avr/io.h>
#include <takt.h>

TAKT_TIMED void show(const uint8_t *a, const uint8_t *b, const uint8_t *c, uint8_t is_valid) {
  takt_start();
  DDRB = 1;
  uint8_t seen = PINB;
  takt_after(100);
  seen = PINB;
  if (seen & is_valid) {
    takt_after(7);
    PORTB = *a + *b + *c; // ERROR: missing
  }
}

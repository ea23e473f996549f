// A signed comparison reaches its branch through a read of SREG.
//
// TIMED: attiny85 atmega328p -O0 -Os runs=16

#include <avr/io.h>
#include <takt.h>

int16_t in_wide;
int8_t in_narrow, in_other;

TAKT_TIMED void signal_unless_below(void) {
  if (in_wide <= in_narrow && (uint16_t)in_wide <= (uint16_t)in_other)
    return;
  takt_start();
  PORTB = 0;
  takt_after(40);
  PORTB = 1;
}

int main(void) {
  signal_unless_below();
  return 0;
}

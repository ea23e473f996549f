// A read of flash takes three cycles, and the primary has two.
//
// REJECT: atmega328p -Os

#include <avr/io.h>
#include <avr/pgmspace.h>
#include <takt.h>

volatile uint16_t count;

static void toggle(void) {
  for (;;) {
    takt_after(3);
    PINB = 1;
  }
}

static void work(void) { for (;;) count = pgm_read_byte(count); } // ERROR: the primary thread has no idle time that is long enough

int main(void) { TAKT_INTEGRATE(toggle, work); }

// REJECT: atmega328p -Os -O0

#include <avr/io.h>
#include <takt.h>

volatile uint32_t total;
void elsewhere(void);

TAKT_TIMED void too_much_work(void) {
  takt_start();
  PORTB = 1;
  total++;
  takt_after(8);
  PORTB = 0; // ERROR: cycles are missing: this access is due 8 cycles after that in line 11, but the path through lines 12
}

TAKT_TIMED void waits(void) {
  takt_start();
  PORTB = 1;
  while (PINB & 1) { // ERROR: if it waits, follow it with takt_start()
  }
  takt_after(100);
  PORTB = 0;
}

TAKT_TIMED void calls(void) {
  takt_start();
  PORTB = 1;
  elsewhere(); // ERROR: `elsewhere` or a callee has no body here
  takt_after(100);
  PORTB = 0;
}

TAKT_TIMED void sometimes(uint8_t bit) {
  takt_start();
  PORTB = 1;
  takt_after(10); // ERROR: on some path, no volatile access follows this
  if (bit)
    PORTB = 0;
  takt_after(10);
  PORTB = 0;
}

TAKT_TIMED void bad_assembly(void) {
  takt_start();
  PORTB = 1;
  __asm__ volatile("frob r1"); // ERROR: invalid instruction
  takt_after(20);
  PORTB = 0;
}

TAKT_TIMED void any_time(uint16_t cycles) {
  takt_start();
  PORTB = 1;
  takt_after(cycles); // ERROR: the least or the most that this gap may be is not in sight
  PORTB = 0;
}

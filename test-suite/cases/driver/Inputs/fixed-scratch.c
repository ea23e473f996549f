#include <avr/interrupt.h>
#include <takt.h>

void callee(void);

ISR(INT0_vect) { callee(); }

TAKT_TIMED void pulse(void) {
  takt_start();
  PORTB = 1;
  takt_after(5000);
  PORTB = 0;
}

TAKT_CONSTANT_TIME void uneven(char c) {
  if (c)
    for (char i = 0; i < 40; i++)
      PORTB = i;
}

// avr-libc's delays build, and are work like any other in a gap.
//
// RUN: takt-cc -mmcu=atmega328p -Os -DF_CPU=8000000 %s -o %t
// RUN: takt verify %t
// RUN: not takt-cc -mmcu=atmega328p -Os -DF_CPU=16000000 %s -o %t 2>&1 | FileCheck %s
// CHECK: cycles are missing: this access is due 100 cycles

#include <avr/io.h>
#include <takt.h>
#include <util/delay.h>

TAKT_TIMED void pulse(void) {
  takt_start();
  PORTB = 1;
  _delay_us(10);
  PORTB = 0;
  takt_after(100);
  PORTB = 1;
}

int main(void) {
  _delay_ms(1);
  pulse();
}

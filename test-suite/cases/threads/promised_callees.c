// A single-path callee keeps its routines beside a second secondary.
// TIMED: atmega328p attiny85 -Os

#include <avr/io.h>
#include <takt.h>

uint8_t in_x = 200, turns;
uint16_t quotient;

static void pulse(void) {
  takt_start();
  PORTB = 0;
  takt_after(100);
  PORTB = 1;
}

TAKT_SINGLE_PATH static uint16_t divide(uint8_t x) {
  uint16_t result = 1;
  for (uint8_t i = 0; i < 8; i++)
    result = 50000u / (result | 1) + x;
  return result;
}

static void work(void) { quotient = divide(in_x); }
static void count(void) { turns++; }

int main(void) { TAKT_INTEGRATE(pulse, work, count); }

// Routines that count in the zero register, and an index that must be scaled without a multiplier.
//
// TIMED: attiny85 -Os runs=4

#include <avr/io.h>
#include <takt.h>

uint16_t in_short, short_product;
uint32_t in_long, long_product;
uint64_t in_wide, quotient;
uint8_t in_rows[4][7];

TAKT_TIMED void compute(void) {
  for (uint8_t i = 0; i < 2; i++) {
    takt_after(3000);
    PORTB = in_rows[short_product & 3][i];
    short_product = (short_product + 3) * in_short;
    long_product = (long_product + 5) * in_long;
    quotient = (quotient + in_wide) / (in_long | 1);
  }
}

int main(void) {
  compute();
  return 0;
}

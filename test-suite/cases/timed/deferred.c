// Work under a branch at the end of a loop, for which there is time only in the next iteration.
//
// TIMED: atmega328p -O0 -Os runs=12

#include <avr/io.h>
#include <takt.h>

uint8_t in_count, in_seed, kept[8];
uint16_t sum;

TAKT_TIMED uint16_t sample(uint8_t count, uint16_t hash) {
  uint8_t *next = kept;
  do {
    takt_after(12);
    PORTB = 1;
    takt_after(60);
    uint8_t seen = PINB;
    if (seen & 1) {
      *next++ = seen;
      hash = (hash << 3) + (hash ^ seen);
    }
  } while (--count);
  return hash;
}

int main(void) {
  sum = sample(in_count % 8 + 1, in_seed);
  return 0;
}

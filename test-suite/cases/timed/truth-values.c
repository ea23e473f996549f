// Plain bools and single bits, in gaps that leave no time for shifts or wide comparisons.
//
// TIMED: attiny85 -O0 -O2 runs=8

#include <avr/io.h>
#include <stdbool.h>
#include <takt.h>

uint32_t in_word;
uint8_t in_bytes[3], in_count, acknowledged;

static void half(bool is_high) {
  takt_after(8);
  PORTB = is_high ? 1 : 2;
}

TAKT_TIMED void manchester(uint32_t word) {
  bool parity = true;
  for (uint8_t i = 0; i < 24; i++, word <<= 1) {
    bool bit = word & 0x800000;
    half(bit);
    half(!bit);
    parity ^= bit;
  }
  half(parity);
}

static bool clock(bool bit) {
  takt_after(10);
  if (bit)
    DDRB &= ~1;
  else
    DDRB |= 1;
  takt_after(12);
  DDRB &= ~4;
  takt_after(9);
  bool seen = PINB & 1;
  takt_after(9);
  DDRB |= 4;
  return seen;
}

static bool put(uint8_t byte) {
  for (uint8_t mask = 0x80; mask; mask >>= 1)
    clock(byte & mask);
  return !clock(true);
}

TAKT_TIMED uint8_t i2c(const uint8_t *bytes, uint8_t count) {
  uint8_t sent = 0;
  while (sent < count && put(bytes[sent]))
    sent++;
  return sent;
}

// One choice is made in the iteration before.
TAKT_TIMED void widths(uint8_t byte) {
  bool was_one = true;
  for (int8_t place = 7; place >= 0; place--) {
    bool is_one = byte & 1 << place;
    takt_after(was_one ? 24 : 10);
    DDRB |= 1;
    takt_after(is_one ? 10 : was_one ? 24 : 31);
    DDRB &= ~1;
    was_one = is_one;
  }
}

TAKT_TIMED void carrier(uint16_t periods) {
  while (periods--) {
    takt_after_ratio(2000000, 3 * 38000);
    PORTB |= 1;
    takt_after_ratio(1000000, 3 * 38000);
    PORTB &= ~1;
  }
}

int main(void) {
  manchester(in_word);
  acknowledged = i2c(in_bytes, in_count % 4);
  widths(in_bytes[0]);
  carrier(in_count);
  return 0;
}

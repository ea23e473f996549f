// A checksum runs in the idle cycles of a transmitter.
//
// TIMED: atmega328p -Os -DBIT=16 runs=3
// TIMED: atmega328p atmega2560 all-levels -DBIT=64 runs=3
// TIMED: attiny85 -Os -DBIT=64 runs=3
// TIMED: atmega328p plugin -O2 -DBIT=256 runs=3
// TIMED: atmega328p -Os -DBIT=40000 runs=1

#include <avr/io.h>
#include <takt.h>

uint8_t in_text[5], in_data[60];
uint16_t crc;

static void transmit(void) {
  for (uint8_t i = 0; i < sizeof in_text; i++) {
    uint16_t frame = in_text[i] << 1 | 0x200;
    do {
      takt_after(BIT);
      PORTB = frame & 1;
      frame >>= 1;
    } while (frame);
  }
}

static void checksum(void) {
  uint16_t sum = 0xffff;
  for (uint8_t i = 0; i < sizeof in_data; i++) {
    sum ^= in_data[i];
    for (uint8_t bit = 0; bit < 8; bit++)
      sum = sum & 1 ? sum >> 1 ^ 0xa001 : sum >> 1;
  }
  crc = sum;
}

int main(void) {
  TAKT_INTEGRATE(transmit, checksum);
  return 0;
}

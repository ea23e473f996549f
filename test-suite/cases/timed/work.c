// Loops, calls and library routines between two accesses.
//
// TIMED: atmega328p -O0 -Os -O2 runs=8
// TIMED: attiny85 -Os runs=8
// TIMED: atmega2560 -Os -flto -mrelax runs=4

#include <avr/io.h>
#include <takt.h>

__attribute__((used)) uint8_t in_data[4], in_shift;
__attribute__((used)) uint16_t in_divisor, crc, quotient;
__attribute__((used)) uint32_t in_long, long_quotient;
__attribute__((used)) float level;

__attribute__((noinline)) static uint16_t update(uint16_t sum, uint8_t byte) {
  sum ^= byte;
  for (uint8_t i = 0; i < 8; i++)
    sum = sum & 1 ? sum >> 1 ^ 0xa001 : sum >> 1;
  return sum;
}

TAKT_TIMED void send(void) {
  for (uint8_t i = 0; i < 4; i++) {
    takt_after(1800);
    PORTB = in_data[i];
    crc = update(crc, in_data[i]);
    switch (in_data[i] & 7) {
    case 0:
      quotient += crc / (in_divisor | 1);
      break;
    case 1:
      long_quotient += in_long / (in_divisor | 1);
      break;
    case 2:
      quotient ^= crc >> (in_shift & 15);
      break;
    case 3:
      level = level * 0.5f + in_data[i];
      break;
    case 5:
      for (uint8_t n = in_shift & 3; n; n--)
        quotient = quotient * 2 + in_data[n];
      break;
    }
  }
}

int main(void) {
  send();
  return 0;
}

// The hosted inner loop is left and entered again within one gap.
//
// TIMED: atmega328p atmega2560 -Os runs=4

#include <avr/io.h>
#include <takt.h>

uint8_t in_bytes[4], in_codes[16], fields[16];

static void transmit(void) {
  for (uint8_t i = 0; i < 4; i++)
    for (uint8_t mask = 128; mask; mask >>= 1) {
      takt_after(22);
      PORTB = 1;
      takt_after(in_bytes[i] & mask ? 36 : 12);
      PORTB = 0;
    }
}

static void decode(void) {
  for (uint8_t i = 0, state = 0; i < 16; i++) {
    uint8_t code = in_codes[i];
    switch (state) {
    case 0: state = code & 1 ? 1 : 2; break;
    case 1: code = (code & ~16) | (code & 1) << 4; state = (code >> 1 & 7) % 5; break;
    case 2: code += 32; state = 3; break;
    case 3: if ((code & 14) == 14) return; state = 4; break;
    default: state = 0;
    }
    fields[i] = code;
  }
}

int main(void) {
  TAKT_INTEGRATE(transmit, decode);
  return 0;
}

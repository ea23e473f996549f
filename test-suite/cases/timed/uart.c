// A software UART, whose callee is inlined.
//
// TIMED: avr all-levels runs=4
// TIMED: atmega328p plugin -Os runs=4

#include <avr/io.h>
#include <takt.h>

uint8_t in_text[6], in_length;

static void send_bit(uint8_t bit) {
  takt_after(64);
  if (bit)
    PORTB |= 2;
  else
    PORTB &= ~2;
}

TAKT_TIMED void send(const uint8_t *text, uint8_t length) {
  while (length--) {
    uint8_t byte = *text++;
    send_bit(0);
    for (uint8_t i = 0; i < 8; i++)
      send_bit(byte >> i & 1);
    send_bit(1);
  }
}

int main(void) {
  send(in_text, in_length % 7);
  return 0;
}

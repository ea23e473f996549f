// Compiled code for tests/verifier/gaps.rs to damage.
#include <avr/io.h>
#include <takt.h>

uint8_t in_byte, in_width, received;

__attribute__((noinline)) TAKT_TIMED void send(uint8_t byte) {
  takt_start();
  PORTB = 0;
  for (uint8_t bit = 0; bit < 8; bit++, byte >>= 1) {
    takt_after(40);
    PORTB = byte & 1 ? 3 : in_width & 4;
  }
  takt_after(900);
  PORTB = 1;
}

__attribute__((noinline)) TAKT_TIMED uint8_t echo(uint8_t width) {
  while (PINB & 1) {
  }
  takt_start();
  PORTC = 1;
  takt_after(60 + (width & 15));
  uint8_t sample = PIND;
  for (uint8_t round = 0; round < 12; round++)
    sample = sample & 1 ? sample >> 1 ^ 0x8c : sample >> 1;
  takt_within(200, 203);
  PORTC = sample;
  return sample;
}

int main(void) {
  send(in_byte);
  received = echo(in_width);
}

// The access may be in a method, and the gap a template's argument.
//
// TIMED: atmega328p all-levels runs=4

#include <avr/io.h>
#include <takt.h>

uint8_t in_byte, echo;

template <uint8_t Bit> struct Pin {
  static void write(bool high) { PORTB = high ? PORTB | 1 << Bit : PORTB & ~(1 << Bit); }
  static bool read() { return PINB >> Bit & 1; }
};

template <typename Out, typename In, unsigned Half> TAKT_TIMED uint8_t exchange(uint8_t byte) {
  for (uint8_t i = 0; i < 8; i++) {
    takt_after(Half);
    Out::write(byte & 0x80);
    takt_after(Half);
    bool bit = In::read();
    byte = byte << 1 | bit;
  }
  return byte;
}

int main() {
  echo = exchange<Pin<1>, Pin<2>, 20>(exchange<Pin<3>, Pin<4>, 33>(in_byte));
  return 0;
}

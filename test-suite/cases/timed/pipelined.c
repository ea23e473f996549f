// Ten cycles a bit, with work for each byte that fits only if it is spread over the byte before.
//
// TIMED: atmega328p -O0 -Os runs=4

#include <avr/io.h>
#include <avr/pgmspace.h>
#include <takt.h>

uint8_t in_data[6], in_count, in_brightness;

__attribute__((section(".progmem.data"))) static const struct {
  uint8_t red, green, blue;
} palette[4] = {{1, 2, 3}, {200, 100, 7}, {9, 8, 77}, {0xaa, 0x55, 0xf0}};

static void send(uint8_t byte) {
  for (uint8_t i = 0; i < 8; i++, byte <<= 1) {
    takt_after(4);
    PORTB = 1;
    takt_after(3);
    PORTB = byte & 0x80 ? 1 : 0;
    takt_after(3);
    PORTB = 0;
  }
}

TAKT_TIMED void dimmed(const uint8_t *levels, uint16_t count, uint8_t brightness) {
  for (uint16_t i = 0; i < count; i++)
    send((unsigned)levels[i] * brightness >> 8);
}

TAKT_TIMED void indexed(const uint8_t *indices, uint8_t count) {
  while (count--) {
    uint8_t index = *indices++ & 3;
    send(pgm_read_byte(&palette[index].green));
    send(pgm_read_byte(&palette[index].red));
    send(pgm_read_byte(&palette[index].blue));
  }
}

// Each pixel is a longer shift of the same byte.
TAKT_TIMED void pixels(const uint8_t *text) {
  for (uint8_t column = 0; column < 6; column++) {
    uint8_t row = pgm_read_byte(&palette[text[column] & 3].blue);
    for (uint8_t i = 0; i < 8; i++, row <<= 1) {
      takt_after(5);
      PORTB = row;
    }
  }
}

int main(void) {
  dimmed(in_data, in_count % 7, in_brightness);
  indexed(in_data, in_count % 7);
  pixels(in_data);
  return 0;
}

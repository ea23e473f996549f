// Timed reads, after a wait for an edge.
//
// TIMED: avr all-levels runs=6

#include <avr/io.h>
#include <takt.h>

uint8_t received[3];
volatile uint16_t io_wide;
uint16_t sample;

static uint8_t vote(void) {
  takt_after(56);
  uint8_t first = PINB;
  takt_after(4);
  uint8_t second = PINB;
  takt_after(4);
  uint8_t third = PINB;
  return (first & second | first & third | second & third) & 1;
}

TAKT_TIMED uint8_t receive(void) {
  while (PINB & 1) {
  }
  takt_start();
  (void)PINB;
  uint8_t byte = 0;
  for (uint8_t i = 0; i < 8; i++)
    byte |= vote() << i;
  takt_after(64);
  sample = io_wide;
  takt_after(9);
  io_wide = byte;
  return byte;
}

int main(void) {
  for (uint8_t i = 0; i < 3; i++)
    received[i] = receive();
  return 0;
}

// An inner loop whose test comes first, but which always makes an access: the outer one needs no bound.
//
// TIMED: atmega328p -O0 -Os runs=8

#include <avr/io.h>
#include <takt.h>

uint8_t in_data[4], in_count, in_run;

static void send(uint8_t byte, uint8_t bits, uint8_t *run) {
  while (bits || *run == 5) {
    takt_after(80);
    PORTB = byte;
    if (*run == 5) {
      *run = 0;
    } else {
      *run = byte & 1 ? *run + 1 : 0;
      byte >>= 1;
      bits--;
    }
  }
}

TAKT_TIMED void frame(uint8_t count, uint8_t run) {
  send(count, 3, &run);
  for (uint8_t i = 0; i < count; i++)
    send(in_data[i], 8, &run);
  send(count, 7, &run);
}

int main(void) {
  frame(in_count % 5, in_run % 6);
  return 0;
}

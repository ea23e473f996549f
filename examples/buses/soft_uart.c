/* A full-duplex UART in software, 8N1: it sends on PB0 and receives on PD2. A second thread answers
   each letter with its capital.

   takt-cc -mmcu=atmega328p -Os -DF_CPU=16000000 soft_uart.c -o soft_uart.elf */

#include <avr/io.h>
#include <stdbool.h>
#include <stdint.h>
#include <takt.h>

#define BAUD 38400
#define TX _BV(PB0)
#define RX _BV(PD2)

enum { TICKS_PER_BIT = 3 };

static TAKT_QUEUE(uint8_t, 16) received, to_send;

struct shifter {
  uint8_t byte, bits_left;
  /* Until the next bit. */
  uint8_t ticks;
  bool level;
};

static void send_tick(struct shifter *out) {
  if (--out->ticks)
    return;
  out->ticks = TICKS_PER_BIT;
  if (out->bits_left) {
    /* The ones that come in from above make the stop bit. */
    out->level = out->byte & 1;
    out->byte = out->byte >> 1 | 0x80;
    out->bits_left--;
  } else if (takt_queue_get(to_send, &out->byte)) {
    out->level = 0;
    out->bits_left = 9;
  }
}

static void receive_tick(struct shifter *in) {
  if (!in->bits_left) {
    if (!in->level) {
      /* That reaches the middle third of the first data bit. */
      in->ticks = TICKS_PER_BIT + 1;
      in->bits_left = 9;
    }
  } else if (!--in->ticks) {
    in->ticks = TICKS_PER_BIT;
    if (--in->bits_left)
      in->byte = in->byte >> 1 | in->level << 7;
    else if (in->level)
      takt_queue_put(received, in->byte);
  }
}

TAKT_TIMED static void uart(void) {
  struct shifter out = {.ticks = 1, .level = 1}, in = {0};
  const uint8_t others = PORTB & ~TX;
  for (;;) {
    takt_after_ratio(F_CPU, 2UL * TICKS_PER_BIT * BAUD);
    PORTB = out.level ? others | TX : others;
    send_tick(&out);
    takt_after_ratio(F_CPU, 2UL * TICKS_PER_BIT * BAUD);
    in.level = PIND & RX;
    receive_tick(&in);
  }
}

static void shout(void) {
  for (;;) {
    uint8_t letter;
    while (!takt_queue_get(received, &letter)) {
    }
    if (letter >= 'a' && letter <= 'z')
      letter -= 'a' - 'A';
    while (!takt_queue_put(to_send, letter)) {
    }
  }
}

int main(void) {
  PORTB |= TX;
  DDRB |= TX;
  TAKT_INTEGRATE(uart, shout);
}

/* MIL-STD-1553 at 1 Mbit/s, with a transceiver on PB0 and PB1 (TX and its complement) and on PD2 and
   PD3 (RX and its complement). It needs a clock of 20 MHz, and all of port B while it sends.

   A message is a command or status word and up to 32 data words, high bytes first. node.h lists the
   options.

   takt-cc -mmcu=atmega328p -Os -DF_CPU=20000000 -DSEND mil1553.c -o mil1553.elf */

#define MESSAGE_BYTES 66

#include "message.h"

enum { TX_POSITIVE = _BV(PB0), TX_NEGATIVE = _BV(PB1), TX_BOTH = TX_POSITIVE | TX_NEGATIVE };
enum { RX_POSITIVE = _BV(PD2), RX_NEGATIVE = _BV(PD3), RX_BOTH = RX_POSITIVE | RX_NEGATIVE };

/* Half a bit. A word is a sync of three halves at each level, 16 bits and an odd parity bit. */
enum { HALF = TAKT_NS(500), EDGE_LATENCY = 6 };

static void bus_open(void) { DDRB |= TX_BOTH; }

#ifdef SEND
static void send_bit(uint8_t first_half) {
  takt_after(HALF);
  PORTB = first_half;
  takt_after(HALF);
  PORTB = first_half ^ TX_BOTH;
}

static bool bus_send(const struct message *message) {
  uint8_t sync = TX_POSITIVE;
  const uint8_t *next = message->bytes;
  takt_start();
  PORTB = 0;
  for (uint8_t words = message->length / 2; words; words--) {
    takt_after(HALF);
    PORTB = sync;
    uint16_t word = (uint16_t)next[0] << 8 | next[1];
    next += 2;
    takt_after(3 * HALF);
    PORTB = sync ^ TX_BOTH;
    takt_after(2 * HALF);
    PORTB = sync ^ TX_BOTH;

    uint8_t parity = TX_POSITIVE;
    for (uint8_t bit = 0; bit < 16; bit++, word <<= 1) {
      uint8_t level = word & 0x8000 ? TX_POSITIVE : TX_NEGATIVE;
      send_bit(level);
      parity ^= level ^ TX_NEGATIVE;
    }
    send_bit(parity);
    sync = TX_NEGATIVE;
  }
  takt_after(HALF);
  PORTB = 0;
  /* The gap between messages. */
  takt_after(TAKT_NS(4000));
  PORTB = 0;
  return true;
}
#else
/* Gives the first half. Both lines of `changes` stay set while every bit changes in its middle. */
static uint8_t receive_bit(uint8_t *changes) {
  takt_after(HALF);
  uint8_t first_half = PIND;
  takt_after(HALF);
  *changes &= first_half ^ PIND;
  return first_half;
}

static bool bus_receive(struct message *message) {
  while (PIND & RX_BOTH)
    takt_latency(4 * HALF);
  while (!(PIND & RX_POSITIVE))
    takt_latency(2 * HALF);

  uint8_t sync = RX_POSITIVE, changes = RX_BOTH, *next = message->bytes;
  for (uint8_t room = MESSAGE_BYTES / 2;;) {
    /* Each word is timed from the edge in the middle of its sync. */
    uint8_t lines;
    do {
      takt_latency(EDGE_LATENCY);
      takt_start();
      lines = PIND;
    } while (lines & sync);
    takt_after(5 * HALF / 2 - EDGE_LATENCY / 2);
    changes &= sync ^ PIND;

    uint16_t word = 0;
    uint8_t parity = 0;
    for (uint8_t bit = 0; bit < 16; bit++) {
      uint8_t level = receive_bit(&changes);
      word <<= 1;
      if (level & RX_POSITIVE)
        word |= 1;
      parity ^= level;
    }
    parity ^= receive_bit(&changes);
    takt_after(HALF);
    sync = PIND & RX_NEGATIVE;
    changes &= parity | RX_NEGATIVE;
    *next++ = word >> 8;
    *next++ = word;
    if (!sync || !--room)
      break;
    /* This read makes sure of being back before the next edge. */
    takt_within(HALF, 2 * HALF);
    (void)PIND;
  }
  message->length = next - message->bytes;
  return changes == RX_BOTH;
}
#endif

/* Terminal 5 receives one word at subaddress 1. */
#define PID_HEADER 0x2821

#include "node.h"

/* CAN 2.0A at 62.5 kbit/s, with a transceiver on PB0 (TXD) and PD2 (RXD). It sends no error frames.

   A message starts with 11 bits of identifier, the remote-request bit and 4 bits of length. The data
   follow. node.h lists the options.

   takt-cc -mmcu=atmega328p -Os -DF_CPU=16000000 -DSEND can.c -o can.elf */

#define MESSAGE_BYTES 10

#include "message.h"

#define TX _BV(PB0)
#define RX _BV(PD2)

enum { QUANTUM = F_CPU / 62500 / 16, BIT = 16 * QUANTUM, LATENCY = 3 * QUANTUM };
enum { DOMINANT, RECESSIVE };

struct link {
  uint16_t crc;
  /* The last bit, and how many like it have come in a row. */
  bool last;
  uint8_t run;
  bool is_sending, has_failed;
};

static void bus_open(void) {
  PORTB |= TX;
  DDRB |= TX;
}

/* Drives one bit and gives what the bus made of it. It goes from quantum 11 of the last bit to
   quantum 11 of this one. */
static bool exchange_bit(bool last, bool out) {
  takt_after(4 * QUANTUM);
  bool before_edge = PIND & RX;
  if (out) {
    takt_after(QUANTUM);
    PORTB |= TX;
  } else {
    takt_after(QUANTUM);
    PORTB &= ~TX;
  }
  takt_after(QUANTUM);
  bool after_edge = PIND & RX;
  takt_after(3 * QUANTUM);
  bool settled = PIND & RX;

  /* A falling edge that comes early or late moves the rest of the frame by two quanta. */
  bool has_edge = last && !settled;
  takt_after(has_edge && !before_edge ? 3 * QUANTUM : has_edge && after_edge && out ? 7 * QUANTUM : 5 * QUANTUM);
  uint8_t first = PIND;
  takt_after(QUANTUM);
  uint8_t second = PIND;
  takt_after(QUANTUM);
  uint8_t third = PIND;
  return ((first & second) | ((first | second) & third)) & RX;
}

/* Exchanges the highest `bits` of `out`, with any stuff bits among and after them. A sender that is
   overridden goes on as a receiver. */
static uint16_t exchange_field(struct link *link, uint16_t out, uint8_t bits) {
  uint16_t in = 0;
  while (bits || link->run == 5) {
    bool is_stuffing = link->run == 5;
    bool sent = !link->is_sending || (is_stuffing ? !link->last : out >> 15);
    bool bit = exchange_bit(link->last, sent);
    if (bit != sent)
      link->is_sending = false;
    link->run = bit == link->last ? link->run + 1 : 1;
    link->last = bit;
    if (!is_stuffing) {
      /* The 15 bits of the CRC stand at the top. */
      link->crc = link->crc << 1 ^ (link->crc >> 15 != bit ? 0x4599U << 1 : 0);
      in = in << 1 | bit;
      out <<= 1;
      bits--;
    } else if (link->run > 5) {
      link->has_failed = true;
    }
  }
  return in;
}

/* All from the identifier to the acknowledgement. `frame` becomes what was on the bus. Says whether
   it was sent and acknowledged, or else received whole. */
static bool exchange_frame(struct message *frame, bool sends) {
  struct link link = {.last = DOMINANT, .run = 1, .is_sending = sends};
  uint16_t header = (uint16_t)frame->bytes[0] << 8 | frame->bytes[1];
  uint16_t name = exchange_field(&link, header, 12);
  uint8_t control = exchange_field(&link, (header & 15) << 10, 6), size = control & 15;
  frame->bytes[0] = name >> 4;
  frame->bytes[1] = name << 4 | size;
  frame->length = 2 + (name & 1 ? 0 : size < 8 ? size : 8);
  for (uint8_t i = 2; i < frame->length; i++)
    frame->bytes[i] = exchange_field(&link, (uint16_t)frame->bytes[i] << 8, 8);
  exchange_field(&link, link.crc, 15);

  bool is_extended = control & 0x20;
  bool is_whole = exchange_bit(link.last, RECESSIVE) && !link.crc && !link.has_failed && !is_extended;
  bool is_acknowledged = !exchange_bit(RECESSIVE, link.is_sending || !is_whole);
  exchange_bit(DOMINANT, RECESSIVE);
  return is_whole && is_acknowledged && link.is_sending == sends;
}

static void await_idle(uint8_t bits) {
  takt_start();
  for (uint8_t quiet = PIND & RX ? 1 : 0; quiet < bits;) {
    takt_after(BIT);
    quiet = PIND & RX ? quiet + 1 : 0;
  }
}

#ifdef SEND
/* Fails when it loses the arbitration, or nobody acknowledges the frame. */
static bool bus_send(const struct message *message) {
  struct message frame = *message;
  await_idle(12);
  takt_after(QUANTUM);
  PORTB &= ~TX;
  takt_after(11 * QUANTUM);
  (void)PIND;
  return exchange_frame(&frame, true);
}
#else
static bool bus_receive(struct message *message) {
  *message = (struct message){0};
  /* Stuffing allows no more than five like bits in a frame. */
  await_idle(7);
  while (PIND & RX)
    takt_latency(LATENCY);
  takt_start();
  (void)PIND;
  takt_after(11 * QUANTUM - LATENCY / 2);
  bool was_spike = PIND & RX;
  return !was_spike && exchange_frame(message, false);
}
#endif

/* Identifier 0x141, with two bytes. */
#define PID_HEADER 0x2822

#include "node.h"

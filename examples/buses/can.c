/* CAN 2.0A at 62.5 kbit/s, with a transceiver on PB0 (TXD) and PD2 (RXD). It sends no error frames.

   A message starts with 11 bits of identifier, the remote-request bit and 4 bits of length. The data
   follow. node.h lists the options.

   takt-cc -mmcu=atmega328p -Os -DF_CPU=16000000 -DSEND can.c -o can.elf */

#define MESSAGE_BYTES 10

#include "message.h"

#define TX _BV(PB0)
#define RX _BV(PD2)

enum { QUANTUM = F_CPU / 62500 / 16, BIT = 16 * QUANTUM, LATENCY = 3 * QUANTUM };

/* As the receiving pin has it. */
typedef uint8_t level;
enum { DOMINANT = 0, RECESSIVE = RX };

struct link {
  /* Its 15 bits stand at the top. */
  uint16_t crc;
  /* The last bit, and how many like it have come in a row. */
  level last;
  uint8_t run;
  /* Recessive unless this node is the sender. */
  level silence;
  bool has_failed;
};

static void bus_open(void) {
  PORTB |= TX;
  DDRB |= TX;
}

/* Drives one bit and gives what the bus made of it. It goes from quantum 10 of the last bit to
   quantum 10 of this one. */
static level exchange_bit(level last, level out) {
  takt_after(5 * QUANTUM);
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
  takt_after(2 * QUANTUM);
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

/* Shifts `bits` out of the top of `field` and into its bottom, with any stuff bits among and after
   them. A sender that is overridden goes on as a receiver. */
static uint8_t exchange_field(struct link *link, uint8_t field, uint8_t bits) {
  do {
    level wanted = link->run == 5 ? link->last ^ RECESSIVE : field & 0x80 ? RECESSIVE : DOMINANT;
    level sent = wanted | link->silence, bit = exchange_bit(link->last, sent);
    link->silence |= bit ^ sent;
    if (link->run != 5) {
      field <<= 1;
      if (bit) {
        field |= 1;
        link->crc ^= 0x8000;
      }
      link->crc = link->crc & 0x8000 ? (link->crc ^ 0x4599) << 1 : link->crc << 1;
      bits--;
    } else if (bit == link->last) {
      link->has_failed = true;
    }
    link->run = bit == link->last ? link->run + 1 : 1;
    link->last = bit;
  } while (bits || link->run == 5);
  return field;
}

/* All from the identifier to the acknowledgement. `frame` becomes what was on the bus. Says whether
   it was sent and acknowledged, or else received whole. */
static bool exchange_frame(struct message *frame, bool sends) {
  struct link link = {.last = DOMINANT, .run = 1, .silence = sends ? DOMINANT : RECESSIVE};
  uint8_t *next = frame->bytes + 2, second = frame->bytes[1];
  frame->bytes[0] = exchange_field(&link, frame->bytes[0], 8);
  uint8_t name_end = exchange_field(&link, second & 0xf0, 4);
  uint8_t control = exchange_field(&link, (second & 15) << 2, 6);
  for (uint8_t left = name_end & 1 ? 0 : control & 8 ? 8 : control & 7; left; left--, next++)
    *next = exchange_field(&link, *next, 8);
  exchange_field(&link, link.crc >> 8, 8);
  exchange_field(&link, link.crc >> 8, 7);

  bool is_extended = control & 0x20;
  bool is_whole = exchange_bit(link.last, RECESSIVE) && !link.crc && !link.has_failed && !is_extended;
  bool is_acknowledged = !exchange_bit(RECESSIVE, link.silence && is_whole ? DOMINANT : RECESSIVE);
  exchange_bit(DOMINANT, RECESSIVE);
  frame->bytes[1] = name_end << 4 | (control & 15);
  frame->length = next - frame->bytes;
  return is_whole && is_acknowledged && sends == !link.silence;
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
  takt_after(10 * QUANTUM);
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
  takt_after(10 * QUANTUM - LATENCY / 2);
  bool was_spike = PIND & RX;
  return !was_spike && exchange_frame(message, false);
}
#endif

/* Identifier 0x141, with two bytes. */
#define PID_HEADER 0x2822

#include "node.h"

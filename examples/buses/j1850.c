/* SAE J1850 VPW at 10.4 kbit/s, with a transceiver on PB0 and PD2, where high is active. It neither
   sends nor reads in-frame responses.

   A message is a frame without its CRC. node.h lists the options.

   takt-cc -mmcu=atmega328p -Os -DF_CPU=16000000 -DSEND j1850.c -o j1850.elf */

#define MESSAGE_BYTES 12

#include "message.h"

#define TX _BV(PB0)
#define RX _BV(PD2)
#define US(us) TAKT_NS(1000UL * (us))

/* The levels alternate, and a bit is a pulse of 64 or 128 us: long for a passive 1 or an active 0. */
enum { SAMPLE_US = 8, CRC_RESIDUE = 0xc4 };

static void bus_open(void) { DDRB |= TX; }

static uint8_t add_to_crc(uint8_t crc, bool bit) { return crc << 1 ^ (crc >> 7 != bit ? 0x1d : 0); }

/* How many more samples find the bus at this level, up to `most`. */
static uint8_t measure(bool is_active, uint8_t most) {
  uint8_t samples = 0;
  bool level;
  do {
    takt_after(US(SAMPLE_US));
    level = PIND & RX;
  } while (level == is_active && ++samples < most);
  return samples;
}

static void await_quiet(uint8_t samples) {
  takt_start();
  (void)PIND;
  while (measure(false, samples) < samples) {
  }
}

#ifdef SEND
/* Goes from 32 us before the pulse to 32 us before its end. Fails if another node overrides it. */
static bool send_pulse(bool is_active, bool is_long) {
  takt_after(US(32));
  PORTB = is_active ? PORTB | TX : PORTB & ~TX;
  for (uint8_t looks = is_long ? 2 : 1, look = 0; look < looks; look++) {
    takt_after(look ? US(64) : US(32));
    bool level = PIND & RX;
    if (level && !is_active)
      return false;
  }
  return true;
}

/* Fails when it loses the arbitration. */
static bool bus_send(const struct message *message) {
  await_quiet(300 / SAMPLE_US + 2);
  takt_after(US(2));
  PORTB |= TX;
  takt_after(US(200 - 32));
  (void)PIND;

  uint8_t crc = 0xff;
  for (uint8_t i = 0; i <= message->length; i++) {
    uint8_t byte = i < message->length ? message->bytes[i] : ~crc;
    for (uint8_t bit = 0; bit < 8; bit++, byte <<= 1) {
      bool is_active = bit & 1, value = byte >> 7;
      if (!send_pulse(is_active, value != is_active))
        return false;
      crc = add_to_crc(crc, value);
    }
  }
  return send_pulse(false, true);
}
#else
static bool bus_receive(struct message *message) {
  enum { SHORT = 34 / SAMPLE_US, LONG = 96 / SAMPLE_US, MARK = 163 / SAMPLE_US, BREAK = 239 / SAMPLE_US };
  await_quiet(64 / SAMPLE_US);
  while (!(PIND & RX))
    takt_latency(US(SAMPLE_US));
  takt_start();
  (void)PIND;
  uint8_t start = measure(true, BREAK);
  if (start < MARK || start == BREAK)
    return false;

  uint8_t crc = 0xff, byte = 0, bits = 0;
  for (;;) {
    bool is_active = bits & 1;
    uint8_t width = measure(is_active, MARK);
    if (width == MARK)
      break;
    if (width < SHORT || bits == 8 * MESSAGE_BYTES)
      return false;
    bool value = (width >= LONG) != is_active;
    crc = add_to_crc(crc, value);
    byte = byte << 1 | value;
    message->bytes[bits++ / 8] = byte;
  }
  message->length = bits / 8 - 1;
  return bits > 8 && bits % 8 == 0 && crc == CRC_RESIDUE;
}
#endif

/* Priority 1, to the functional address 0x22. */
#define PID_HEADER 0x2822

#include "node.h"

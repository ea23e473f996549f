/* A bridge between a bus and RS-232. Each message is a line of hexadecimal digits, in capitals. */

#define BAUD 38400

#include "serial.h"

static void application_open(void) { serial_open(); }

#ifdef SEND
static void application(void) {
  for (;;) {
    struct message message;
    uint8_t digits = 0, byte = 0;
    for (uint8_t letter; (letter = serial_read()) != '\n';) {
      if (letter < '0' || digits == 2 * MESSAGE_BYTES)
        continue;
      byte = byte << 4 | (letter <= '9' ? letter - '0' : letter - 'A' + 10);
      message.bytes[digits++ / 2] = byte;
    }
    message.length = digits / 2;
    if (message.length)
      put(&message);
  }
}
#else
static void write_digit(uint8_t digit) { serial_write(digit < 10 ? '0' + digit : 'A' - 10 + digit); }

static void application(void) {
  for (;;) {
    struct message message;
    get(&message);
    for (uint8_t i = 0; i < message.length; i++) {
      write_digit(message.bytes[i] >> 4);
      write_digit(message.bytes[i] & 15);
    }
    serial_write('\n');
  }
}
#endif

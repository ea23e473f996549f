/* What a bus and the thread beside it pass to each other. The bus sets MESSAGE_BYTES. */

#include <avr/io.h>
#include <stdbool.h>
#include <stdint.h>
#include <takt.h>

struct message {
  uint8_t length;
  uint8_t bytes[MESSAGE_BYTES];
};

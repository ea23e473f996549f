/* The examples' controller with the processor to itself. Its results go to GPIOR0. */

#define MESSAGE_BYTES 4
#define PID_HEADER 0
#define SEND

#include "../../../examples/buses/message.h"

static void put(const struct message *message) {
  GPIOR0 = message->bytes[2];
  GPIOR0 = message->bytes[3];
}

#include "../../../examples/buses/pid.h"

int main(void) { application(); }

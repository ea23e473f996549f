/* Makes a program of `bus_open` and `bus_send` or `bus_receive`.

   The primary thread receives messages, or with -DSEND sends them. The secondary is a bridge to a
   serial port, or with -DPID a controller. */

static TAKT_QUEUE(struct message, 4) queue;

static inline void put(const struct message *message) {
  while (!takt_queue_put(queue, *message)) {
  }
}

static inline void get(struct message *message) {
  while (!takt_queue_get(queue, message)) {
  }
}

#ifdef PID
#include "pid.h"
#else
#include "bridge.h"
#endif

#ifdef SEND
TAKT_TIMED static void bus(void) {
  for (;;) {
    struct message message;
    while (!takt_queue_get(queue, &message))
      takt_latency(TAKT_NS(20000));
    while (!bus_send(&message)) {
    }
  }
}
#else
TAKT_TIMED static void bus(void) {
  for (;;) {
    struct message message;
    if (bus_receive(&message))
      takt_queue_put(queue, message);
  }
}
#endif

int main(void) {
  bus_open();
  application_open();
  TAKT_INTEGRATE(bus, application);
}

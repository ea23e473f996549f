// A local that is aligned beyond the stack leaves the stack pointer known only within a range.
//
// WCET: buffered thumbv6m all-levels within=1.01
// WCET: buffered thumbv6m gcc -O0 -Os within=1.01

#include <stdint.h>

uint8_t in_bytes[40];
volatile uint8_t port;

__attribute__((noinline)) void send(const uint8_t *bytes) {
  volatile uint8_t copy[3] = {bytes[0], bytes[1], bytes[39]};
  port = copy[0] + copy[2];
}

__attribute__((noinline)) void buffered(void) {
  uint8_t buffer[40] __attribute__((aligned(32)));
#pragma loopbound min 40 max 40
  for (int i = 0; i < 40; i++)
    buffer[i] = in_bytes[i] + port;
  send(buffer);
}

int main(void) {
  buffered();
  return 0;
}

// The compiler puts a loop's first tests before it. A bound that those decide is not exceeded for sure,
// although no path that enters the rest of the loop keeps it.
// WCET: never atmega328p thumbv6m all-levels within=1.0
// RUN: takt-cc %{atmega328p} -Os %s -o %t && takt wcet %t never | not grep warning
#include <stdint.h>

static volatile uint8_t port, length = 3;

__attribute__((noinline)) void never(void) {
#pragma loopbound min 0 max 0
  for (uint8_t i = 63; i < length; i += 64)
    port = i;
}

int main(void) {
  never();
  return 0;
}

// Where DMA may exist, what a function stored is no proof of what it loads.
//
// RUN: takt-cc %{thumbv6m} -Os -g -nostdlib -Wl,-e,main %s -o %t.arm
// RUN: for f in volatile_count global_buffer local_buffer; do not takt wcet %t.arm $f --wait-states 0 \
// RUN:   2>&1 | FileCheck %s || exit 1; done
// RUN: takt wcet %t.arm plain_count --wait-states 0 | FileCheck --check-prefix=PLAIN %s
// RUN: takt-cc -mmcu=atxmega128a1 -Os -g %s -o %t.xmega
// RUN: for f in volatile_count global_buffer local_buffer; do not takt wcet %t.xmega $f \
// RUN:   2>&1 | FileCheck %s || exit 1; done
// RUN: takt wcet %t.xmega plain_count | FileCheck --check-prefix=PLAIN %s
// CHECK: this loop has no bound
// PLAIN: DMA writes no number or pointer variable

#include <stdint.h>

#define DESTINATION (*(volatile uintptr_t *)(sizeof(int) == 2 ? 0x11c : 0x40020014))
#define APART __attribute__((noinline))

volatile uint8_t pending;
uint8_t received[4], rounds;

APART static void fetch(volatile void *into) {
  DESTINATION = (uintptr_t)into;
  __asm__ volatile("" ::: "memory");
}

static void halt_if(uint8_t error) {
  if (error)
    while (DESTINATION) {
    }
}

APART void volatile_count(void) {
  pending = 0;
  halt_if(pending);
}

APART void global_buffer(void) {
  received[0] = 0;
  fetch(received);
  halt_if(received[0]);
}

APART void local_buffer(void) {
  uint8_t reply[2] = {0};
  fetch(reply);
  halt_if(reply[0]);
}

APART void plain_count(void) {
  rounds = 0;
  fetch(received);
  halt_if(rounds);
}

int main(void) {
  volatile_count();
  global_buffer();
  local_buffer();
  plain_count();
}

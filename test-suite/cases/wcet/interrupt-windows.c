// RUN: avr-gcc -mmcu=atmega328p -Os %s -o %t
// RUN: takt wcet %t adjacent | FileCheck --check-prefix=ADJACENT %s
// RUN: not takt wcet %t await 2>&1 | FileCheck --check-prefix=AWAIT %s
// RUN: not takt wcet %t skips_the_end 2>&1 | FileCheck --check-prefix=AWAIT %s

#include <avr/interrupt.h>
#include <util/atomic.h>

// The instruction after `sei` always runs, so `sei; cli` lets no handler in.
// ADJACENT: interrupts off 303 cycles
void adjacent(void) {
  ATOMIC_BLOCK(ATOMIC_FORCEON) { __builtin_avr_delay_cycles(150); }
  ATOMIC_BLOCK(ATOMIC_FORCEON) { __builtin_avr_delay_cycles(150); }
}

// A handler may keep its variable in a register.
register uint8_t failed __asm__("r3");
ISR(INT0_vect) { failed = 1; }

// AWAIT: this loop has no bound
void await(void) {
  failed = 0;
  __asm__ volatile("nop" : "+r"(failed));
  if (failed)
    while (PINB) {
    }
}

// An index that takes two steps at a time can pass the other for ever.
void skips_the_end(uint8_t tail, uint8_t head) {
  for (tail &= 15, head &= 15; tail != head; tail = (tail + 2) & 15)
    PORTB = tail;
}

int main(void) { return 0; }

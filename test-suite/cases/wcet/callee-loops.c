// A callee's loop keeps its bound, whatever else the function does and however it might be called.
// WCET: append_one atmega1284p -Os within=1.5
// WCET: append_one atmega1284p gcc -Os within=1.5
//
// No caller passes the length for which `append` would exceed the bound in `copy`.
// RUN: avr-gcc -mmcu=atmega1284p -Os -g %s -o gcc.elf && takt-cc -mmcu=atmega1284p -Os %s -o takt.elf
// RUN: for elf in gcc.elf takt.elf; do takt wcet $elf > report; not grep 'not true' report; done
//
// The listing gives `memset` its length although the work before it has used up the effort.
// RUN: takt wcet gcc.elf | grep -E '^work_then_clear +([0-9]+) +\1 '
#include <stdint.h>
#include <string.h>

#define APART __attribute__((noinline))

volatile uint8_t port, length = 1;
uint8_t buffer[64];

APART void copy(unsigned count) {
#pragma loopbound min 0 max 2
  for (unsigned i = 0; i < count; i++) {
    port = i;
  }
}

APART void append(unsigned count) {
  if (count >= 64)
    copy(64), port = 1;
  else
    copy(count);
}

APART void append_one(void) {
  append(length & 1);
  port = 0;
}

APART void clear(unsigned count) {
  memset(buffer, 0, count);
  port = 0;
}

APART void work_then_clear(void) {
  __asm__ volatile(".rept 25000\n nop\n .endr");
  clear(sizeof buffer);
}

int main(void) {
  append_one();
  work_then_clear();
  return 0;
}

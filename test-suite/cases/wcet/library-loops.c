// Loops that no counter bounds: an index that goes round a ring, and those inside libraries.
//
// WCET: drain atmega328p thumbv6m -Os within=1.15 runs=200
// WCET: drain atmega328p gcc -O0 -Os within=1.1 runs=200
// WCET: print atmega328p gcc -Os within=1.4
// WCET: quotient thumbv6m gcc -Os within=1.6
// WCET: unrolled thumbv6m -O2 within=1.1

#include <stdint.h>

#define APART __attribute__((noinline))

uint8_t in_tail, in_head, ring[16];
uint32_t in_number = 4000000000;
uint64_t in_dividend = UINT64_MAX, in_divisor = 1;
volatile uint8_t port;
char text[12];

APART void drain(uint8_t tail, uint8_t head) {
  tail &= 15;
  head &= 15;
  for (; tail != head; tail = (tail + 1) & 15)
    port = ring[tail];
}

APART void unrolled(uint32_t word) {
  for (uint8_t i = 0; i < word >> 24; i++)
    port = i;
}

#ifdef __AVR__
#include <stdlib.h>
APART void print(uint32_t number) { ultoa(number, text, 10); }
#define DIVIDE() print(in_number)
#else
APART uint64_t quotient(uint64_t a, uint64_t b) { return a / (b | 1); }
#define DIVIDE() (port = quotient(in_dividend, in_divisor))
#endif

int main(void) {
  drain(in_tail, in_head);
  unrolled(in_number);
  DIVIDE();
  return 0;
}

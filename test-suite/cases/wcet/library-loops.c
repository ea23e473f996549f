// Loops that no counter bounds: an index that goes round a ring, and those inside libraries.
//
// WCET: drain atmega328p thumbv6m -Os within=1.15 runs=200
// WCET: drain atmega328p gcc -O0 -Os within=1.1 runs=200
// WCET: by_remainder atmega328p thumbv6m -Os runs=100
// WCET: by_remainder atmega328p thumbv6m gcc -O0 -Os runs=100
// WCET: by_test atmega328p thumbv6m -Os within=1.25 runs=200
// WCET: by_test atmega328p gcc -Os within=1.25 runs=200
// WCET: print_float atmega328p gcc -Os -DFLOAT runs=200
// WCET: print atmega328p gcc -Os within=1.4
// WCET: quotient thumbv6m gcc -Os within=1.6
// WCET: unrolled thumbv6m -O2 within=1.1

#include <stdint.h>

#define APART __attribute__((noinline))

uint8_t in_tail, in_head, ring[16];
uint32_t in_number = 4000000000;
uint64_t in_dividend = UINT64_MAX, in_divisor = 1;
volatile uint8_t port;
char text[52];

APART void drain(uint8_t tail, uint8_t head) {
  tail &= 15;
  head &= 15;
  for (; tail != head; tail = (tail + 1) & 15)
    port = ring[tail];
}

APART void by_remainder(uint8_t tail, uint8_t head) {
  if (head >= 10 || tail >= 100)
    return;
  for (; tail != head; tail = (tail + 1) % 10)
    port = ring[tail & 15];
}

APART void by_test(uint8_t tail, uint8_t head) {
  if (head >= 12 || tail >= 12)
    return;
  while (tail != head) {
    port = ring[tail];
    if (++tail == 12)
      tail = 0;
  }
}

APART void unrolled(uint32_t word) {
  for (uint8_t i = 0; i < word >> 24; i++)
    port = i;
}

#ifdef __AVR__
#include <stdlib.h>
APART void print(uint32_t number) { ultoa(number, text, 10); }
APART void print_float(float number) { dtostrf(number, 6, 7, text); }
#ifdef FLOAT
float in_float = 1e-45f;
#define DIVIDE() print_float(in_float)
#else
#define DIVIDE() print(in_number)
#endif
#else
APART uint64_t quotient(uint64_t a, uint64_t b) { return a / (b | 1); }
#define DIVIDE() (port = quotient(in_dividend, in_divisor))
#endif

int main(void) {
  drain(in_tail, in_head);
  by_remainder(in_tail, in_head);
  by_test(in_tail, in_head);
  unrolled(in_number);
  DIVIDE();
  return 0;
}

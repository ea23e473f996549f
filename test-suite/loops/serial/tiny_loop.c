// A tiny loop, called millions of times: adds numbers of a few limbs. OpenMP would only slow it.
#include "../common.h"

enum { NUMBERS = 256, LIMBS = 8, ADDITIONS = 100000000 };

NOINLINE void add(uint32_t *sum, const uint32_t *a, const uint32_t *b, int limbs) {
  uint64_t carry = 0;
  for (int i = 0; i < limbs; i++) {
    carry += (uint64_t)a[i] + b[i];
    sum[i] = (uint32_t)carry;
    carry >>= 32;
  }
}

int main(void) {
  uint32_t *numbers = NEW(uint32_t, NUMBERS * LIMBS);
  for (int i = 0; i < NUMBERS * LIMBS; i++)
    numbers[i] = random_bits();
  for (unsigned i = 0; i < ADDITIONS; i++) {
    uint32_t *sum = numbers + i % NUMBERS * LIMBS;
    add(sum, sum, numbers + (i * 37 + 11) % NUMBERS * LIMBS, 3 + i % 4);
  }
  print_checksum(numbers, NUMBERS * LIMBS * sizeof *numbers);
}

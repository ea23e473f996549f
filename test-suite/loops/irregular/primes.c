// Unknown trip count: tests numbers for primality up to the zero that ends them.
#include "../common.h"

enum { NUMBERS = 1500000 };

static uint32_t power(uint64_t base, uint32_t exponent, uint32_t modulus) {
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base = base * base % modulus)
    if (exponent & 1)
      result = result * base % modulus;
  return (uint32_t)result;
}

// Miller and Rabin's test; these witnesses decide every odd number of 32 bits above 61.
static int is_prime(uint32_t n) {
  static const uint32_t witnesses[] = {2, 7, 61};
  int twos = __builtin_ctz(n - 1);
  for (int w = 0; w < 3; w++) {
    uint64_t x = power(witnesses[w], (n - 1) >> twos, n);
    if (x == 1)
      continue;
    for (int squared = 1; squared < twos && x != n - 1; squared++)
      x = x * x % n;
    if (x != n - 1)
      return 0;
  }
  return 1;
}

NOINLINE void classify(const uint32_t *numbers, char *prime) {
#ifdef _OPENMP
  int count = 0;
  while (numbers[count])
    count++;
#pragma omp parallel for schedule(dynamic, 1024)
  for (int i = 0; i < count; i++)
    prime[i] = (char)is_prime(numbers[i]);
#else
  while (*numbers)
    *prime++ = (char)is_prime(*numbers++);
#endif
}

int main(void) {
  uint32_t *numbers = NEW(uint32_t, NUMBERS + 1);
  char *prime = NEW(char, NUMBERS);
  for (int i = 0; i < NUMBERS; i++)
    numbers[i] = random_bits() | 0x101;
  classify(numbers, prime);
  print_checksum(prime, NUMBERS);
}

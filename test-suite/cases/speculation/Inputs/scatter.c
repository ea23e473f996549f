#include "work.h"

#ifndef NAME
#define NAME scatter
#endif

KERNEL uint64_t NAME(void) {
  static uint64_t cells[1 << 16];
  uint64_t sum = 0;
  for (int i = 0; i < N; i++) {
    uint64_t *cell = &cells[i % 4000 ? i + 8 : mix(i) % 8];
    sum += *cell = churn(*cell + i);
  }
  return sum;
}

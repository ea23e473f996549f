// Allocated memory takes the type of each store, so stores of different types still commit in order.
// SPECULATE: commits=apart,counted
#include "Inputs/work.h"

unsigned places[N];

#define RETYPE(name)                                                           \
  KERNEL void name(float *reals, int *counts, int *out) {                      \
    for (int i = 0; i < N; i++) {                                              \
      uint64_t x = churn(i);                                                   \
      counts[i] = x;                                                           \
      out[i] = counts[places[i]];                                              \
      if (i > 8 && x % 4 == 0)                                                 \
        reals[places[i - 8]] = i;                                              \
    }                                                                          \
  }

RETYPE(reused)
RETYPE(apart)

KERNEL void counted(float *reals, int *counts) {
  for (int i = 0; i < N; i++) {
    uint64_t x = churn(i);
    counts[places[i]] += x % 1000;
    if (x % 4 == 0)
      reals[places[i]] = i;
  }
}

int main(void) {
  PLAIN for (int i = 0; i < N; i++) places[i] = i;
  void *pool = calloc(3 * N, 4), *rest = (char *)pool + 4 * N, *out = (char *)pool + 8 * N;
  reused(pool, pool, out), show("pool", pool, 12 * N);
  apart(rest, pool, out), show("pool", pool, 12 * N);
  counted(out, out), show("pool", pool, 12 * N);
}

// Iterations that write more than a helper can buffer run in order, and the others still in parallel.
// SPECULATE: commits=fill,spread full=fill,spread
#include "Inputs/work.h"

enum { WORDS = 1 << 19, EVERY = 500 };
uint64_t big[WORDS], out[N];

KERNEL void fill(void) {
  for (int i = 0; i < N; i++) {
    out[i] = churn(i);
    if (i > N / 2 && i % EVERY == 0)
      memset(big, i, sizeof big - i);
  }
}

// Few bytes, on very many pages.
KERNEL void spread(void) {
  for (int i = 0; i < N; i++) {
    uint64_t x = out[i] = churn(i);
    if (i > N / 2 && i % EVERY == 0) {
      PLAIN for (int at = i % 8; at < WORDS; at += 8) big[at] = x = mix(big[at] ^ x);
    }
  }
}

int main(void) {
  fill(), spread();
  PLAIN for (int i = 0; i < WORDS; i++) out[i % N] += big[i];
  SHOW(out);
}

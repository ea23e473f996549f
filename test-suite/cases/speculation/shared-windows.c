// A callee's store is checked against the loads that it may meet, though another store has buffered its line.
// SPECULATE: overlap=chain
#include "Inputs/work.h"

struct pair {
  int tag;
  float value;
} pairs[N];
double out[N];
short marks[N];

__attribute__((noinline)) static unsigned settle(float *cell, unsigned depth, float value) {
  if (depth > 1)
    return settle(cell, depth / 2, value) * settle(cell, depth / 3, value) + 1;
  marks[(unsigned)value % N] = depth;
  *cell = value;
  return depth;
}

KERNEL void chain(int *tags, float *to, const float *from) {
  for (int i = 0; i < N; i++) {
    // A pointer that may be to a local makes every store go through the runtime.
    int spare[4] = {0};
    uint64_t x = churn(i);
    *(x ? &tags[2 * i] : &spare[i % 4]) = x;
    settle(&to[2 * i], x % 4, i + spare[x % 4]);
    out[i] = from[2 * i];
  }
}

int main(void) { chain(&pairs[0].tag, &pairs[0].value, &pairs[0].value), SHOW(out); }

// A guaranteed tail call stays one, so its function is not copied.
// SPECULATE: commits=walk
#include "Inputs/work.h"

long out[N], cells[N];

static long odd(long *, long);

__attribute__((noinline)) static long even(long *cell, long n) {
  *cell += n;
  if (n < 2)
    return n;
  __attribute__((musttail)) return odd(cell, n - 1);
}

__attribute__((noinline)) static long odd(long *cell, long n) {
  *cell ^= n;
  __attribute__((musttail)) return even(cell, n - 1);
}

__attribute__((noinline)) static int halve(int n) {
  if (n == 66)
    __attribute__((musttail)) return putchar(n);
  return n < 40 ? n : halve(n / 2) * halve(n / 64) + 1;
}

KERNEL void walk(long *cells, const long *in) {
  for (int i = 0; i < N; i++) {
    out[i] = churn(i) + in[i];
    if (i % 5000 == 4000)
      out[i] += even(&cells[i], 2000000) + halve(i / 60);
  }
}

int main(void) {
  static long in[N];
  walk(cells, in), SHOW(out), SHOW(cells);
}

// Helpers round as the program does, raised flags are those of the sequential loop, and sums keep their order.
// SPECULATE: commits=reciprocals,sum,extended
// SPECULATE: -frounding-math
#include "Inputs/work.h"
#include <fenv.h>

double in[N], out[N];

KERNEL void reciprocals(void) {
  for (int i = 0; i < N; i++) {
    if (in[i] < 0)
      break;
    out[i] = (int)(churn(i) % 2 + 1) / in[i];
  }
}

KERNEL double sum(void) {
  double total = 0;
  for (int i = 0; i < N; i++)
    total += (int64_t)churn(i) / in[i];
  return total;
}

KERNEL void extended(void) {
  for (int i = 0; i < N; i++)
    out[i] = (long double)churn(i) / in[i];
}

#define FLAGS(call) (feclearexcept(FE_ALL_EXCEPT), call, printf("%x\n", fetestexcept(FE_ALL_EXCEPT)), SHOW(out))

int main(void) {
  int modes[] = {FE_UPWARD, FE_TOWARDZERO, FE_DOWNWARD, FE_TONEAREST};
  PLAIN for (int i = 0; i < N; i++) in[i] = 3 + i;
  PLAIN for (int mode = 0; mode < 4; mode++) {
    fesetround(modes[mode]);
    FLAGS(reciprocals());
    FLAGS(extended());
    printf("%a %d\n", sum(), fegetround() == modes[mode]);
  }
  // Exact, but for one iteration each.
  PLAIN for (int i = 0; i < N; i++) in[i] = 4;
  FLAGS(reciprocals());
  in[N / 2] = 0, in[N / 4 * 3] = 3;
  FLAGS(reciprocals());
  FLAGS(extended());
  // Those now lie past the exit.
  in[N / 2 - 2] = -1;
  FLAGS(reciprocals());
}

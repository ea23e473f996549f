// errno ends as the last iteration that set it left it, and iterations read what earlier ones set.
// SPECULATE: commits=logarithms,watch,assign
#include "Inputs/work.h"
#include <errno.h>
#include <math.h>

double in[N], out[N];
int seen[N];

KERNEL void logarithms(int count) {
  for (int i = 0; i < count; i++) {
    if (in[i] == 1)
      break;
    out[i] = log(in[i]) + churn(i);
  }
}

KERNEL void watch(void) {
  for (int i = 0; i < N; i++) {
    out[i] = log(in[i]) + churn(i);
    seen[i] = errno;
  }
}

KERNEL void assign(void) {
  for (int i = 0; i < N; i++) {
    out[i] = log(in[i]);
    if (churn(i) % 3001 == 0)
      errno = i;
  }
}

#define AFTER(call) (errno = EINTR, call, printf("%d\n", errno))

int main(void) {
  PLAIN for (int i = 0; i < N; i++) in[i] = i + 2;
  AFTER(logarithms(N));
  in[N / 2] = -1;
  AFTER(logarithms(N));
  in[N / 2 + 900] = 0;
  AFTER(logarithms(N));
  AFTER(watch()), SHOW(seen);
  AFTER(assign());
  // Only iterations past the exit would set it.
  in[N / 2 - 2] = 1;
  AFTER(logarithms(N));
}

// x86-64 traps on a division by zero, and AArch64 gives zero. Either happens in order.
// SPECULATE: commits=divide
#include "Inputs/work.h"
#include <setjmp.h>
#include <signal.h>

uint64_t out[N], divisors[N];
static sigjmp_buf back;

KERNEL void divide(void) {
  for (int i = 0; i < N; i++)
    out[i] = churn(i) / divisors[i];
}

static void jump(int signal) { siglongjmp(back, 1); }

int main(void) {
  PLAIN for (int i = 0; i < N; i++) divisors[i] = i != N / 4 * 3 ? i + 1 : 0;
  signal(SIGFPE, jump);
  if (sigsetjmp(back, 1))
    puts("trapped");
  else
    divide();
  SHOW(out);
}

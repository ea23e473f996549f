// A timer's handler jumps out of a phase, which so never ends. The loops that follow still get helpers.
// SPECULATE: commits=afterwards
#include "Inputs/work.h"
#include <setjmp.h>
#include <signal.h>

uint64_t out[N];
static sigjmp_buf back;

#define LOOP(name) \
  KERNEL void name(long count) { \
    for (long i = 0; i < count; i++) \
      out[i % N] = churn(i); \
  }
LOOP(endless)
LOOP(afterwards)

static void jump(int signal) { siglongjmp(back, 1); }

int main(void) {
  signal(SIGALRM, jump);
  if (!sigsetjmp(back, 1))
    ualarm(20000, 0), endless(1L << 60);
  afterwards(N), SHOW(out);
}

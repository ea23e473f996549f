// Several of the program's threads run loops at once, each with its own thread-local variables.
// SPECULATE: run=join,main-exits commits=stir
#include "Inputs/work.h"
#include <pthread.h>

enum { THREADS = 3 };
_Thread_local uint64_t salt, counts[64];
uint64_t outs[THREADS][N], identities[THREADS];

__attribute__((noinline)) static uint64_t salted(uint64_t x) { return churn(x + salt); }

KERNEL int stir(uint64_t *out, pthread_t self) {
  int strangers = 0;
  for (int i = 0; i < N; i++) {
    out[i] = salted(out[i] + i);
    counts[out[i] % 64]++;
    // glibc declares it `const`, which holds only within a thread.
    if (out[i] % 4099 == 0)
      strangers += pthread_self() != self;
  }
  return strangers;
}

static void *work(void *number) {
  salt = (uintptr_t)number + 1;
  uint64_t *out = outs[(uintptr_t)number];
  PLAIN for (int round = 0; round < 3; round++) out[0] += stir(out, pthread_self());
  memcpy(out + 1, counts, sizeof counts);
  return 0;
}

static void at_exit(void) { SHOW(outs); }

int main(int argc, char **argv) {
  atexit(at_exit);
  work(0);
  pthread_t threads[THREADS];
  PLAIN for (uintptr_t i = 1; i < THREADS; i++) pthread_create(&threads[i], 0, work, (void *)i);
  // The process must end with its last thread, though helpers exist.
  if (!strcmp(argv[1], "main-exits"))
    pthread_exit(0);
  PLAIN for (int i = 1; i < THREADS; i++) pthread_join(threads[i], 0);
}

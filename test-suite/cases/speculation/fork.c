// A child of fork has no helpers, whether it was made between loops, in one, or beside another thread's.
// SPECULATE: commits=stir,forking host
#include "Inputs/work.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

uint64_t out[N], other[N];

KERNEL void stir(uint64_t *words) {
  for (int i = 0; i < N; i++)
    words[i] = churn(words[i] + i);
}

// The parent waits, so the output has one order.
static int is_child(void) {
  int status, child = fork();
  if (child)
    waitpid(child, &status, 0), printf("child %d\n", status), fflush(stdout);
  return !child;
}

KERNEL int forking(uint64_t wanted) {
  int in_child = 0;
  for (int i = 0; i < N; i++) {
    out[i] = churn(i + in_child);
    if (out[i] == wanted)
      in_child = is_child();
  }
  return in_child;
}

static atomic_int is_done;
static void *keep_busy(void *unused) {
  PLAIN while (!is_done) stir(other);
  return 0;
}

int main(void) {
  stir(out);
  if (is_child())
    stir(out), SHOW(out), exit(0);
  if (forking(churn(N / 2)))
    SHOW(out), exit(0);
  pthread_t thread;
  pthread_create(&thread, 0, keep_busy, 0);
  PLAIN for (int round = 0; round < 3; round++) {
    usleep(300);
    if (is_child())
      stir(out), SHOW(out), exit(0);
  }
  is_done = 1;
  pthread_join(thread, 0);
  SHOW(out);
}

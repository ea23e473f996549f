// Timers interrupt loops. Handlers run only on the program's thread, and one that jumps out stops all writing.
// SPECULATE: commits=stream,scatter
#include "Inputs/work.h"
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

uint64_t out[N], copy[N];
unsigned places[N];
static pthread_t main_thread;
static sigjmp_buf back;
static volatile sig_atomic_t ticks, strangers, jumps;

KERNEL void stream(uint64_t salt) {
  for (int i = 0; i < N; i++)
    out[i] = churn(i + salt) | 1;
}

KERNEL void scatter(uint64_t salt) {
  for (int i = 0; i < N; i++)
    out[places[i]] = churn(i + salt) | 1;
}

static void tick(int signal) {
  ticks++;
  strangers += !pthread_equal(pthread_self(), main_thread);
  if (jumps)
    siglongjmp(back, 1);
}

static void set_timer(int first, int period) {
  setitimer(ITIMER_REAL, &(struct itimerval){{0, period}, {0, first}}, 0);
}

int main(void) {
  main_thread = pthread_self();
  PLAIN for (int i = 0; i < N; i++) places[i] = i;
  signal(SIGALRM, tick);
  set_timer(300, 300);
  PLAIN do {
    stream(1), scatter(2);
  } while (ticks < 10);
  set_timer(0, 0);
  SHOW(out);

  // Wherever the jump comes, the iterations before some point are done and no later one is.
  static int round, holes, changes;
  jumps = 1;
  PLAIN for (; round < 12; round++) {
    memset(out, 0, sizeof out);
    if (!sigsetjmp(back, 1)) {
      set_timer(100 + 40 * round, 0);
      round % 2 ? stream(3) : scatter(4);
      PLAIN for (;;) pause();
    }
    memcpy(copy, out, sizeof out);
    usleep(1000);
    changes += !!memcmp(copy, out, sizeof out);
    PLAIN for (int i = 1; i < N; i++) holes += out[i] && !out[i - 1];
  }
  sigset_t mask;
  sigprocmask(SIG_BLOCK, 0, &mask);
  printf("%d strangers, %d holes, %d changes, blocked %d\n", strangers, holes, changes, sigismember(&mask, SIGINT));
  stream(5), SHOW(out);
  scatter(6), SHOW(out);
}

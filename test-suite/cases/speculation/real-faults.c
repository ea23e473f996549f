// A fault that the sequential program has comes on its thread, at its address, after exactly the earlier iterations.
// SPECULATE: run=jump-read,jump-write,jump-bus,resume commits=gather,scatter,stream
// SPECULATE: run=read,write,blocked,ignored,once signal=11 host
// SPECULATE: run=stream status=3 commits=stream
#include "Inputs/work.h"
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

uint64_t out[N], *places[N];
static char *page;
static size_t page_size;
static pthread_t main_thread;
static sigjmp_buf back;
static volatile sig_atomic_t faults;

KERNEL void gather(void) {
  for (int i = 0; i < N; i++)
    out[i] = churn(*places[i] + i);
}

KERNEL void scatter(void) {
  for (int i = 0; i < N; i++)
    *places[i] = churn(i);
}

// Its iterations are independent, so helpers write in place. A vector would fault early, in clang's build too.
KERNEL void stream(uint64_t *to, const uint64_t *from, long count) {
#pragma clang loop vectorize(disable) interleave(disable)
  for (long i = 0; i < count; i++)
    to[i] = churn(from[i] + i);
}

static void report(int signal, siginfo_t *info, void *context) {
  printf("signal %d at %td, main thread %d\n", signal, (char *)info->si_addr - page,
         !!pthread_equal(pthread_self(), main_thread));
  SHOW(out);
}

static void jump(int signal, siginfo_t *info, void *context) {
  report(signal, info, context);
  siglongjmp(back, 1);
}

static void leave(int signal, siginfo_t *info, void *context) {
  report(signal, info, context);
  exit(3);
}

static void unprotect(int signal, siginfo_t *info, void *context) {
  faults++;
  mprotect((void *)((uintptr_t)info->si_addr & -page_size), page_size, PROT_READ | PROT_WRITE);
}

static void handle(void (*handler)(int, siginfo_t *, void *), int flags) {
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
  sigaction(SIGSEGV, &action, 0);
  sigaction(SIGBUS, &action, 0);
}

int main(int argc, char **argv) {
#define IS(name) !strcmp(argv[1], name)
  main_thread = pthread_self();
  page_size = sysconf(_SC_PAGESIZE);
  int access = strstr(argv[1], "write") ? PROT_READ : PROT_NONE;
  page = IS("jump-bus") ? mmap(0, page_size, PROT_READ, MAP_SHARED, fileno(tmpfile()), 0)
                        : mmap(0, page_size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  PLAIN for (int i = 0; i < N; i++) places[i] = &out[i];
  places[N / 4 * 3] = (uint64_t *)page + 2;
  places[N / 4 * 3 + 700] = (uint64_t *)page + 5;

  if (IS("resume")) {
    handle(unprotect, 0);
    gather();
    uint64_t *to = before_guard(sizeof out);
    mprotect((void *)((uintptr_t)(to + N / 2) & -page_size), page_size, PROT_READ);
    stream(to, out, N);
    show("to", to, sizeof out);
    printf("%d faults\n", faults);
  } else if (IS("stream")) {
    handle(leave, 0);
    uint64_t *from = before_guard(sizeof out / 4 * 3);
    page = (char *)from;
    stream(out, from, N);
  } else {
    sigset_t all;
    sigfillset(&all);
    if (strstr(argv[1], "jump"))
      handle(jump, 0);
    if (IS("once"))
      handle(report, SA_RESETHAND);
    if (IS("blocked"))
      handle(jump, 0), sigprocmask(SIG_BLOCK, &all, 0);
    if (IS("ignored"))
      signal(SIGSEGV, SIG_IGN);
    if (!sigsetjmp(back, 1))
      access == PROT_READ ? scatter() : gather();
    SHOW(out);
    // Loops still work afterwards, and the program's handler is still its own.
    places[N / 4 * 3] = places[N / 4 * 3 + 700] = out;
    gather();
    struct sigaction found;
    sigaction(SIGSEGV, 0, &found);
    printf("%d\n", found.sa_sigaction == jump);
  }
  SHOW(out);
}

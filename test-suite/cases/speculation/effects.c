// A few iterations do what cannot be taken back. Each happens once, in order, and sees all earlier writes.
// SPECULATE: commits=print,allocate,jump,count,poll,overwrite,unmap effect=print,allocate,count,poll
// SPECULATE: run=exit status=3 commits=stop
// SPECULATE: run=abort signal=6 host
#include "Inputs/work.h"
#include <setjmp.h>
#include <stdatomic.h>

#define IS_RARE(x) ((x) % 1021 == 0)

uint64_t out[N], in[N];

KERNEL void print(void) {
  for (int i = 1; i < N; i++) {
    out[i] = churn(i);
    if (IS_RARE(out[i]))
      fprintf(i % 2 ? stdout : stderr, "%d %llx %llx\n", i, (unsigned long long)out[i / 2],
              (unsigned long long)out[(i + N) / 2]);
  }
}

uint64_t *kept;
size_t kept_count;
KERNEL void allocate(void) {
  for (int i = 0; i < N; i++) {
    out[i] = churn(i + 1);
    if (IS_RARE(out[i])) {
      kept = realloc(kept, ++kept_count * sizeof *kept);
      kept[kept_count - 1] = i;
    }
  }
}

static jmp_buf back;
KERNEL void jump(int last) {
  for (int i = 0; i < N; i++) {
    out[i] = churn(i + 2);
    if (out[i] == churn(last + 2))
      longjmp(back, 1);
  }
}

atomic_uint tickets;
KERNEL void count(void) {
  for (int i = 0; i < N; i++) {
    uint64_t x = churn(i + 3);
    out[i] = IS_RARE(x) ? atomic_fetch_add(&tickets, 1) : x;
  }
}

volatile uint64_t port;
KERNEL void poll(void) {
  for (int i = 0; i < N; i++) {
    out[i] = churn(i + 4);
    if (IS_RARE(out[i]))
      port = mix(port + i);
  }
}

// The library changes what later iterations read.
KERNEL void overwrite(void) {
  for (int i = 0; i < N - 300; i++) {
    out[i] = churn(in[i] + i);
    if (IS_RARE(out[i]))
      snprintf((char *)&in[i + 1], 300 * sizeof *in, "%*d", 2000, i);
  }
}

// It also takes away what helpers may be reading.
KERNEL void unmap(uint64_t **table) {
  for (int i = 0; i < N; i++) {
    out[i] = churn((*table)[i % 512] + i);
    if (IS_RARE(out[i])) {
      uint64_t *fresh = before_guard(4096);
      fresh[i % 512] = i;
      mprotect((void *)((uintptr_t)*table & -sysconf(_SC_PAGESIZE)), 4096, PROT_NONE);
      *table = fresh;
    }
  }
}

KERNEL void stop(int last, int aborts) {
  for (int i = 0; i < N; i++) {
    out[i] = churn(i + 5);
    if (out[i] == churn(last + 5))
      aborts ? (SHOW(out), abort()) : exit(3);
  }
}

static void at_exit(void) { SHOW(out); }

int main(int argc, char **argv) {
  atexit(at_exit);
  if (*argv[1])
    stop(N / 4 * 3, !strcmp(argv[1], "abort"));
  print(), SHOW(out);
  allocate(), show("kept", kept, kept_count * sizeof *kept);
  if (!setjmp(back))
    jump(N / 4 * 3);
  SHOW(out);
  count(), SHOW(out);
  poll(), printf("%llx\n", (unsigned long long)port);
  overwrite(), SHOW(out);
  uint64_t *table = before_guard(4096);
  unmap(&table);
}

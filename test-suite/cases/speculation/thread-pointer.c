// Assembly that reads the thread's own registers gives what the program's thread has there.
// SPECULATE: commits=stamp
#include "Inputs/work.h"

uintptr_t out[N];

static inline uintptr_t this_thread(void) {
  uintptr_t pointer;
#ifdef __x86_64__
  __asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
  __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
  return pointer;
}

KERNEL void stamp(uintptr_t owner) {
  for (int i = 0; i < N; i++) {
    out[i] = churn(i);
    if (out[i] % 1000 == 0)
      out[i] = this_thread() - owner;
  }
}

int main(void) { stamp(this_thread()), SHOW(out); }

// Updates that cancel out within a block are still seen by the accesses between them.
// SPECULATE: commits=apart overlap=undone,toggled
#include "Inputs/work.h"

unsigned counts[4096], other[4096], out[N], places[N];

#define TRY_AND_UNDO(name, apply, undo)                                        \
  KERNEL void name(unsigned *table, const unsigned *view) {                    \
    for (int i = 0; i < N; i++) {                                              \
      unsigned at = churn(i) % 4096;                                           \
      table[at] apply;                                                         \
      unsigned seen = view[places[i]];                                         \
      table[places[i]] undo;                                                   \
      out[i] = seen;                                                           \
    }                                                                          \
  }

TRY_AND_UNDO(undone, += 1, -= 1)
TRY_AND_UNDO(toggled, ^= 4, ^= 4)
TRY_AND_UNDO(apart, += 1, -= 1)

int main(void) {
  PLAIN for (int i = 0; i < N; i++) places[i] = churn(i) % 4096;
  undone(counts, counts), SHOW(out);
  toggled(counts, counts), SHOW(out);
  apart(counts, other), SHOW(out);
}

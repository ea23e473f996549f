// SPECULATE: commits=marked,unmarked no-commits=excluded
// SPECULATE: commits=marked no-commits=unmarked,excluded -fno-takt-speculate
#include "Inputs/work.h"

uint64_t out[N];

KERNEL void marked(void) {
#pragma takt speculate
  for (int i = 0; i < N; i++) // REMARK: loop speculated
    out[i] = churn(out[i] + i);
}

KERNEL void unmarked(void) {
  for (int i = 0; i < N; i++)
    out[i] = churn(out[i] + 1);
}

KERNEL void excluded(void) {
#pragma takt sequential
  for (int i = 0; i < N; i++)
    out[i] = churn(out[i] + 2);
}

int main(void) {
  marked(), unmarked(), excluded();
  SHOW(out);
}

// Helpers call `const` functions and those of string.h, which must see what earlier iterations wrote. A `pure` function
// may read the variables of its thread, so only the lead calls it.
// SPECULATE: Inputs/hidden.c commits=constant,lengths
#include "Inputs/work.h"

__attribute__((pure)) uint64_t look_up(unsigned index);
__attribute__((const)) uint64_t square(uint64_t x);

uint64_t table[N], out[N];
__thread uint64_t bias;
char words[N + 1][8];

KERNEL void constant(void) {
  for (int i = 0; i < N; i++)
    table[i] = churn(square(i));
}

KERNEL uint64_t reading(void) {
  uint64_t sum = 0;
  for (int i = 0; i < N; i++)
    sum += churn(look_up(i));
  return sum;
}

KERNEL void rewriting(void) {
  for (int i = 1; i < N; i++)
    table[i] = churn(look_up(i / 3 * 2) + look_up(i - 1));
}

KERNEL void lengths(char (*from)[8], char (*to)[8]) {
  for (int i = 0; i < N; i++) {
    uint64_t x = churn(strlen(from[i]) + !strcmp(from[i], "aaa") + i);
    memset(to[i], 'a', x % 8);
  }
}

int main(void) {
  bias = 77;
  constant();
  printf("%llx\n", (unsigned long long)reading());
  rewriting(), SHOW(table);
  lengths(words, (char (*)[8])out), SHOW(out);
  lengths(words, words + 1), SHOW(words);
}

// The callee has its regions before the link shows that a promise needs it.
// SPECULATE: Inputs/fill.c -flto commits=fill host
#include <stdio.h>
#if __has_include(<takt.h>)
#include <takt.h>
#else
#define TAKT_SINGLE_PATH
#endif

extern unsigned long cells[];
void fill(int factor);

TAKT_SINGLE_PATH void fill_evenly(int factor) { fill(factor); }

int main(int count, char **arguments) {
  fill_evenly(count);
  for (int round = 0; round < 20; round++)
    fill(count + round);
  printf("%lu\n", cells[99999]);
}

// ISO C leaves these names to the program, so the runtime must not call them.
// SPECULATE: -std=c11 commits=trade
#include <stdio.h>

enum { DAYS = 20000 };
unsigned long open[DAYS], close[DAYS], read, write, stat, dup, unlink;

__attribute__((noinline)) void trade(void) {
  for (int day = 0; day < DAYS; day++) {
    unsigned long price = open[day] + day;
    close[day] = price * price / 7 * price / 11 * price / 13 * price / 17 * price / 19 * price / 23;
  }
}

int main(void) {
  trade();
  printf("%lu\n", close[DAYS - 2]);
}

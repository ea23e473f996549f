// A variable of one iteration is still alive on a way out that never comes to the end of its scope.
// SPECULATE: run=returned,stored commits=returned,stored
#include "Inputs/work.h"

unsigned out[N];
const char *current;

__attribute__((noinline)) static char *spell(char *text, uint64_t number) {
  PLAIN for (int i = 0; i < 39; i++) text[i] = 'a' + (number >> i) % 16;
  text[39] = 0;
  return text + number % 4;
}

__attribute__((noinline, noreturn)) static void quit(const char *text) {
  volatile char stack[8192];
  PLAIN for (int i = 0; i < sizeof stack; i++) stack[i] = '?';
  puts(text ? text : current), SHOW(out);
  exit(0);
}

KERNEL void returned(unsigned last) {
  for (int i = 0; i < N; i++) {
    char text[40], *word = spell(text, churn(i));
    if ((out[i] = churn(i) + *word) - *word == last)
      quit(word);
  }
}

KERNEL void stored(unsigned last) {
  for (int i = 0; i < N; i++) {
    char text[40];
    current = text;
    spell(text, churn(i));
    if ((out[i] = churn(i)) == last)
      quit(0);
  }
}

int main(int count, char **words) { (*words[1] == 'r' ? returned : stored)(churn(N - 9)); }

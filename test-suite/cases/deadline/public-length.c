// The stated bound of a public loop in single-path code reaches the timing analysis.
// RUN: for level in -O0 -Os; do takt-cc -mmcu=atmega328p $level %s -o %t; \
// RUN:   run=$(takt-test measure atmega328p %t largest | grep -oP 'cycles=\K[0-9]+'); bound=$(takt wcet %t largest --json | grep -oP '"wcet_cycles": *\K[0-9]+' | head -1); \
// RUN:   test $bound -ge $run -a $bound -le $((run * 11 / 10)); done

#include <takt.h>

unsigned char values[8], length = 8, result;

TAKT_DEADLINE(1000) TAKT_SINGLE_PATH void largest(unsigned count) {
  count = takt_public(count);
#pragma loopbound min 0 max 8
  for (unsigned i = 0; i < count; i++)
    if (values[i] > result)
      result = values[i];
}

int main(void) { largest(length); }

// A deadline says which endless loop it leaves out, and goes with the name of a weak function.
// RUN: takt-cc -mmcu=atmega328p -Os -c %s -o weak.o && takt-cc -mmcu=atmega328p weak.o -o %t
// RUN: takt verify %t | FileCheck %s
// RUN: takt-cc -mmcu=atmega328p -Os -c -DSTRONG %s -o strong.o
// RUN: not takt-cc -mmcu=atmega328p weak.o strong.o -o %t 2>&1 | grep '`hook` may take'
#include <takt.h>

#ifdef STRONG
extern volatile char port;

void hook(void) {
  for (char i = 0; i < 50; i++)
    port = i;
}
#else
volatile char port;

TAKT_DEADLINE(20) __attribute__((weak)) void hook(void) { port = 1; }

TAKT_DEADLINE(20) void check(char fault) {
  // CHECK: assumed: {{.*}}left-out.c:{{[0-9]+}}: this endless loop is not reached
  while (fault)
    port = 2;
}

int main(void) {
  hook();
  return 0;
}
#endif

// Constant-time code takes one time inside a thread too, and lambdas can be threads.
// RUN: for level in -O0 -Os; do takt-c++ -mmcu=atmega328p $level %s -o %t; takt verify %t; \
// RUN:   test $(for b in 00 01 00000001; do takt-test measure atmega328p %t --set in_b=$b | grep -o 'cycles=[0-9]*'; done | sort -u | wc -l) = 1; \
// RUN:   takt-test measure atmega328p %t --set in_b=00000001 | grep -x result=3; done
//
// RUN: takt-c++ -mmcu=atmega328p -Os -flto %s -o %t 2>&1 | count 0
// RUN: not takt-c++ -mmcu=atmega328p -Os -DLATE %s -o %t 2>&1 | FileCheck %s
// CHECK: error: the thread `late()` has a deadline

#include <avr/io.h>
#include <takt.h>

uint8_t in_a[8], in_b[8], equal;

TAKT_CONSTANT_TIME static void compare() {
  for (uint8_t i = 0; i < 8 && in_a[i] == in_b[i]; i++)
    equal++;
}

TAKT_DEADLINE(500) void late() { equal = 0; }

int main() {
  TAKT_INTEGRATE(
      [] {
        takt_start();
        PORTB = 0;
        takt_after(40);
        PORTB = 1;
      },
#ifdef LATE
      late,
#endif
      [] { compare(); });
  return equal;
}

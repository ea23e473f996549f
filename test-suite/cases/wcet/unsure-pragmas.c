// A pragma must never bound another loop than its own. Each function here has a loop without a bound
// beside or around one with a pragma, which the compiler may unroll or merge.
// RUN: for flags in -Os -O2 '-O3 -funroll-loops'; do for debug in -g -gdwarf-4; do \
// RUN:   avr-gcc -mmcu=atmega328p $flags $debug %s -o %t && { takt wcet %t 2> /dev/null || true; } | FileCheck %s || exit; done; done
// CHECK-DAG: {{^}}around {{.*}} no bound
// CHECK-DAG: {{^}}in_macro {{.*}} no bound
// CHECK-DAG: {{^}}in_test {{.*}} no bound
// CHECK-DAG: {{^}}before_macro {{.*}} no bound
// CHECK-DAG: {{^}}around_macro {{.*}} no bound
// CHECK-DAG: {{^}}same_line {{.*}} no bound
// CHECK-DAG: {{^}}shared_header {{.*}} no bound
// CHECK-DAG: {{^}}in_caller {{.*}} no bound
// CHECK-DAG: {{^}}by_goto {{.*}} no bound
// CHECK-DAG: {{^}}by_tail_call {{.*}} no bound
// CHECK-DAG: {{^}}conditional {{.*}} no bound
// CHECK-DAG: {{^}}overridden {{.*}} no bound
// CHECK-DAG: {{^}}commented {{.*}} no bound
// CHECK-DAG: {{^}}shifted {{[0-9]+ +[0-9]{3,} }}
//
// RUN: not takt wcet %t 2>&1 >/dev/null | FileCheck %s --check-prefix=WHY
// WHY-DAG: its pragma was not used (an #if decides whether it applies
// WHY-DAG: 'LIMIT' is neither an integer nor a macro
#include <stdint.h>

volatile uint8_t a, b, c;

void around(void) {
  while (a) {
#pragma loopbound min 2 max 2
    for (uint8_t i = 0; i < 2; i++) {
      if (b)
        return;
    }
  }
}

#define WAIT() while (a)
void in_macro(void) {
#pragma loopbound min 2 max 2
  for (uint8_t i = 0; i < 2; i++) WAIT();
}

#define DRAIN() ({ while (a); 0; })
void in_test(void) {
#pragma loopbound min 0 max 1
  while (DRAIN())
    c = 1;
}

#define AS_LONG_AS(x) while (x)
void before_macro(void) {
#pragma loopbound min 0 max 2
  for (uint8_t i = 0; i < 2; i++) AS_LONG_AS(a) {
    c = 1;
  }
}

void around_macro(void) {
#pragma loopbound min 0 max 1
  while (1) {
    AS_LONG_AS(b) {
      c = 1;
    }
    break;
  }
}

void same_line(void) {
#pragma loopbound min 2 max 2
  for (uint8_t i = 0; i < 2; i++) while (a);
}

void shared_header(void) {
#pragma loopbound min 1 max 2
  do {
    do {
      c = 1;
    } while (a);
  } while (b);
}

static inline __attribute__((always_inline)) uint8_t is_quiet(void) {
#pragma loopbound min 0 max 2
  while (a) {
    if (b)
      return 0;
  }
  return 1;
}

void in_caller(void) {
  while (!is_quiet())
    ;
}

void by_goto(void) {
again:
#pragma loopbound min 0 max 2
  while (a) {
    if (b)
      goto again;
    c = 1;
  }
}

void by_tail_call(void) {
#pragma loopbound min 0 max 2
  while (a) {
    if (b)
      return by_tail_call();
    c = 1;
  }
}

void conditional(void) {
#ifdef SMALL
#pragma loopbound min 0 max 2
#endif
  while (a)
    c = 2;
}

#ifndef LIMIT
#define LIMIT 2
#endif
void overridden(void) {
#pragma loopbound min 0 max LIMIT
  while (a)
    c = 3;
}

void commented(void) {
  /* _Pragma("loopbound min 0 max 2") */
#if 0
#pragma loopbound min 0 max 2
#endif
  while (a)
    c = 4;
}

// The loop that is left is the shift's.
uint32_t shifted(uint32_t x, uint8_t n) {
#pragma loopbound min 1 max 1
  for (uint8_t i = 0; i < 1; i++) x <<= n & 31;
  return x;
}

int main(void) { return 0; }

// The pragmas of a program from avr-gcc are read from its source. `main` reaches every bound, and no
// loop has one without its pragma, so a count that is off by one shows.
// WCET: test_first atmega328p gcc -Os -O1 -O2 -g within=1.0
// WCET: test_last atmega328p gcc -O0 -Os -O2 -gdwarf-2 within=1.0
// WCET: empty_body atmega328p gcc -O0 -Os -O2 -g within=1.0
// WCET: counted_in_test atmega328p gcc -Os -O2 -g within=1.0
// WCET: nest atmega328p atmega2560 gcc -Os -O2 -gdwarf-4 -mrelax -ffunction-sections -Wl,--gc-sections within=1.0
// WCET: no_test atmega328p gcc -Os -O2 -g within=1.25
// WCET: descend atmega328p gcc -Os -g within=1.0
//
// RUN: for ending in '\r\n' '\r'; do awk -v ORS=$ending 1 %s > copy.c && avr-gcc -mmcu=atmega328p -Os -g copy.c -o %t && \
// RUN:   takt wcet %t test_first | FileCheck %s --check-prefix=USED || exit; done
// RUN: cp %s copy.c && avr-gcc -mmcu=atmega328p -Os -g copy.c -o %t
// RUN: takt wcet %t test_first | FileCheck %s --check-prefix=USED
// RUN: not takt wcet %t test_first --ignore-pragmas 2>&1 | FileCheck %s --check-prefix=IGNORED
// RUN: touch -d tomorrow copy.c && not takt wcet %t test_first 2>&1 | FileCheck %s --check-prefix=STALE
// STALE: its pragma was not used (its file has changed since the program was linked)
#include <stdint.h>

#define APART __attribute__((noinline))
#define ROWS 3
#define LENGTH (2 * ROWS - 1)

volatile uint8_t port;
volatile uint8_t text[] = "hello";

APART void test_first(const volatile uint8_t *p) {
#pragma loopbound min 0 max LENGTH
  // USED: copy.c:[[#@LINE+2]]: the loop's body runs at most 5 times
  // IGNORED: copy.c:[[#@LINE+1]]: error: this loop has no bound
  while (*p) {
    port = 1;
    p++;
  }
}

APART void test_last(const volatile uint8_t *p) {
  _Pragma("loopbound min 1 max 6")
  do {
    port = 1;
  } while (*p++);
}

APART void empty_body(const volatile uint8_t *p) {
  _Pragma("loopbound min 0 max 5")
  while (*p++)
    ;
}

// The compiler may count before it tests, which looks like a test that comes last.
APART uint8_t counted_in_test(const volatile uint8_t *p) {
  uint8_t length = 0;
  _Pragma("loopbound min 0 max 5")
  while (*p++)
    length += 3;
  return length;
}

APART void nest(const volatile uint8_t *rows, const volatile uint8_t *columns) {
#pragma loopbound min 0 max ROWS
  for (; *rows; rows++) {
#pragma loopbound min 0 max LENGTH
    for (const volatile uint8_t *p = columns; *p; p++)
      port = 2;
    port = 3;
  }
}

APART void no_test(const volatile uint8_t *p) {
#pragma loopbound min 1 max 6
  for (;;) {
    port = 4;
    if (!*p++)
      break;
  }
}

APART void descend(const volatile uint8_t *p) {
#pragma takt depth 6
  if (*p)
    descend(p + 1);
  port = 5;
}

// The linker drops it, and leaves its lines at address zero, where they would hide those above.
#define TEN(x) x x x x x x x x x x
void unused(void) { TEN(TEN(port++;)) }

const volatile uint8_t *volatile start = text;

int main(void) {
  test_first(start);
  test_last(start);
  empty_body(start);
  port = counted_in_test(start);
  nest(start + 2, start);
  no_test(start);
  descend(start);
  return 0;
}

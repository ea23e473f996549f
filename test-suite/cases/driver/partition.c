// `takt partition` ranks the partitions, leaves no file, and names flags that build.
//
// RUN: mkdir empty; cd empty; \
// RUN: takt partition --all -- takt-cc -mmcu=atmega328p -Os %s -o a.elf -MD -MF a.d -Wl,-Map=a.map \
// RUN:   > ../all 2> ../messages; test -z "$(ls)"
// RUN: FileCheck %s < all; grep -q 'warning: passes through' messages; not grep takt-partition messages
// RUN: feasible=$(grep -c '^rank' all); grep -q ": $feasible of 7560 " all; \
// RUN: test $(grep -c '^cannot be' all) = $((7560 - feasible)); \
// RUN: awk '/^rank/ { print $4 + 0 }' all | sort -c -g
//
// RUN: build() { takt-cc -mmcu=atmega328p -Os -w %s $(grep -m1 "^$1" all | grep -o -- '-ftakt.*'); }; \
// RUN: build 'rank 1 '; takt-test measure atmega328p a.out | grep -x result=0; \
// RUN: build quick; takt-test measure atmega328p a.out | grep -x result=0; \
// RUN: if build cannot; then false; fi
//
// Plain clang, with two sources that it would only turn into bitcode.
// RUN: echo 'int other;' > other.c; \
// RUN: takt partition --json -- clang --target=avr -mmcu=atmega328p -Os -w -fpass-plugin=%plugin \
// RUN:   -I%include -flto -c other.c %s | FileCheck %s --check-prefix=JSON; test ! -e other.o
//
// RUN: ends() { wanted=$1; shift; status=0; "$@" 2>&1 || status=$?; test $status = $wanted; }; \
// RUN: { ends 2 takt partition -- takt-cc -mmcu=atmega328p -c other.c; \
// RUN:   ends 1 takt partition -- takt-cc -mmcu=atmega328p absent.c; \
// RUN:   ends 2 takt partition -- ./absent other.c; \
// RUN:   ends 2 takt-cc -mmcu=atmega328p -ftakt-partition=3+0:0:0 %s; \
// RUN: } | FileCheck %s --check-prefix=BAD

// CHECK: transmit, add: {{[1-9][0-9]*}} of 7560 partitions can be scheduled
// CHECK: rank 1 {{.*}}% {{.*}}% -ftakt-partition=
// CHECK: quick search {{.*}}% {{.*}}% -ftakt-partition=
// CHECK-NEXT: average
// CHECK: The quick search is {{[0-9.]+}}% from the best.
// CHECK: transmit pointer 0.00%
// CHECK: add other 0.00%

// JSON: "integrations": [
// JSON-DAG: "chosen_distance": {{[0-9]}}
// JSON-DAG: "flag": "-ftakt-partition=
// JSON-DAG: "slowdown": null
// JSON-DAG: "class": "immediate"

// BAD: error: the command generates code for no TAKT_INTEGRATE
// BAD: absent.c
// BAD: error: the compile command failed
// BAD: error: cannot run ./absent
// BAD: error: `3+0:0:0` is no partition

#include <avr/io.h>
#include <takt.h>

#warning passes through

uint8_t bytes[20] = {1, 2, 3, [19] = 250};
uint16_t sum;

TAKT_TIMED static void transmit(void) {
  for (uint8_t bits = bytes[19]; bits; bits >>= 1) {
    takt_after(64);
    PORTB = bits & 1;
  }
}

static void add(void) {
  for (uint8_t i = 0; i < sizeof bytes; i++)
    sum += bytes[i];
}

int main(void) {
  TAKT_INTEGRATE(transmit, add);
  return sum != 256;
}

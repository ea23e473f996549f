// RUN: cp %s facts.c && avr-gcc -mmcu=atmega328p -Os -g facts.c -o %t
// RUN: not takt wcet %t job 2> errors > /dev/null && FileCheck %s --check-prefix=NEEDS < errors
// NEEDS-COUNT-2: this loop has no bound
//
// The facts that the errors ask for are accepted as they are printed.
// RUN: { takt wcet %t wait 2>&1 || true; } | sed -n 's/.*--facts `\(.*\)N\(.*\)`/version = 1\n\14\2/p' > asked.toml; \
// RUN:   takt wcet %t wait --facts asked.toml | grep 'runs at most 4 times'
//
// With every fact, and with a BOM and CRLF, the bound is the one run of `main`.
// RUN: { printf '\357\273\277'; sed "s/@WAIT/$(grep -n '^  while (.p++)' facts.c | cut -d: -f1)/; s/$/\r/" %S/Inputs/facts.toml; } > all.toml
// RUN: takt wcet %t job --facts all.toml | tee report | FileCheck %s
// RUN: grep "worst case *$(takt-test measure atmega328p %t job | sed -n 's/^cycles=\([0-9]*\).*/\1/p') cycles" report
// CHECK:     Assumed
// CHECK-DAG: `rounds` keeps its initial value
// CHECK-DAG: the loop's body runs at most 3 times
// CHECK-DAG: the pointer leads to one of: quick{{$}}
// CHECK-DAG: the recursion is at most 4 deep
// CHECK-DAG: r22 is from 0 to 5 on entry
// CHECK-DAG: settings+1 is from -2 to 6 on entry
//
// RUN: while read -r text; do \
// RUN:   printf "$text" > bad.toml; takt wcet %t job --facts bad.toml 2>&1 || echo "status $?"; \
// RUN: done < %S/Inputs/bad-facts.txt | paste - - | FileCheck %s --check-prefix=BAD
// BAD:      bad.toml:1: start the file with `version = 1`{{.*}}status 2
// BAD-NEXT: bad.toml:2: this Takt reads version 1, not 2{{.*}}status 2
// BAD-NEXT: bad.toml:2: {{.*}}status 2
// BAD-NEXT: bad.toml:4: unknown field `maximum`{{.*}}status 2
// BAD-NEXT: bad.toml:3: the program has no function `nobody`{{.*}}status 2
// BAD-NEXT: bad.toml:2: `wait` has no instruction at offset 0x400{{.*}}status 2
// BAD-NEXT: bad.toml:2: no loop starts at facts.c:1{{.*}}status 2
// BAD-NEXT: bad.toml:2: the program has no lines from other.c{{.*}}status 2
// BAD-NEXT: bad.toml:2: name at least one target{{.*}}status 2
// BAD-NEXT: bad.toml:2: the depth counts the outermost call too{{.*}}status 2
// BAD-NEXT: bad.toml:2: `port` has no initial value{{.*}}status 2
// BAD-NEXT: bad.toml:2: arguments are in r8 to r25{{.*}}status 2
// BAD-NEXT: bad.toml:2: 0 to 256 does not fit{{.*}}status 2
// BAD-NEXT: bad.toml:2: min 2 is greater than max 1{{.*}}status 2
// BAD-NEXT: cannot read bad.toml{{.*}}status 2
//
// RUN: printf 'version = 1\nloop = [{ at = "quick", max = 1 }]' > idle.toml
// RUN: { takt wcet %t --facts idle.toml 2>&1 || true; } | grep 'idle.toml:2: warning: this bound is for no loop'
#include <stdint.h>

#define APART __attribute__((noinline))

volatile uint8_t port;
volatile uint8_t text[5] = "abc"; // No padding follows, whose zero would end `wait`.
uint32_t rounds = 2;
struct { uint8_t mode; int32_t count; } settings = {0, 6};

void quick(void) { port = 1; }
void slow(void) { port++, port++; }
void (*hooks[2])(void) = {quick, slow};

APART void wait(const volatile uint8_t *p) {
  while (*p++)
    ;
}

APART void descend(const volatile uint8_t *p) {
  if (*p)
    descend(p + 1);
  port = 0;
}

APART void repeat(int32_t count) {
  while (count-- > 0)
    port = 2;
}

APART void job(uint32_t count) {
  repeat(settings.count);
  repeat(count);
  repeat(rounds);
  wait(text);
  descend(text);
  hooks[0]();
}

int main(void) {
  job(5);
  return 0;
}

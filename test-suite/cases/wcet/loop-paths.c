// Each way around a loop has its own cycles, which are those of an iteration in simavr.
// RUN: for compiler in takt-cc avr-gcc; do $compiler -mmcu=atmega328p -Os -g %s -o %t && \
// RUN:   takt wcet %t choose | FileCheck %s && takt wcet %t many | FileCheck %s --check-prefix=MANY || exit; done
//
// RUN: cycles() { takt-test measure atmega328p %t choose --set in_kinds=$1 | grep -o 'cycles=[0-9]*' | cut -d= -f2; }; \
// RUN:   paths=($(takt wcet %t choose --json | sed -n '/"each"/,/"complete"/s/.*"worst": //p')); plain=$(cycles 00000000); \
// RUN:   (( $(cycles 01000000) - plain == paths[0] - paths[2] && $(cycles 02000000) - plain == paths[1] - paths[2] ))
//
// RUN: avr-gcc -mmcu=atmega328p -Os %s -o %t && takt wcet %t choose | FileCheck %s --check-prefix=BARE
// BARE: Paths in loop
// BARE-NEXT: choose+0x{{[0-9a-f]+ +[0-9]+}} choose+0x
#include <avr/io.h>

volatile uint8_t in_kinds[4], port;

// CHECK: Paths in loop
__attribute__((noinline)) void choose(void) {
  for (uint8_t i = 0; i < 4; i++) {
    uint8_t kind = in_kinds[i];
    if (kind == 1)
      // CHECK-NEXT: loop-paths.c:[[#@LINE-3]] {{[0-9]+  .*}}[[#@LINE+1]]
      port++, port++, port++, port++;
    else if (kind == 2)
      // CHECK-NEXT: loop-paths.c:[[#@LINE-6]] {{[0-9]+  .*}}[[#@LINE+1]]
      port ^= kind, port = 0;
    // CHECK-NEXT: loop-paths.c:[[#@LINE-8]]
    // CHECK-EMPTY:
  }
}

// MANY: Paths in loop
// MANY-COUNT-16: loop-paths.c{{.*}}, …
// MANY-EMPTY:
void many(void) {
  for (uint8_t i = 0; i < 100; i++) {
    if (PINB & 1)
      port = 2;
    if (PINB & 2)
      port = 4;
    if (PINB & 4)
      port = 6;
    if (PINB & 8)
      port = 8;
    if (PINB & 16)
      port = 10;
  }
}

int main(void) {
  choose();
  return 0;
}

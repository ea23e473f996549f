// A function that cannot do without a fixed register is an error.
//
// RUN: fails() { not takt-cc -mmcu=atmega328p -Os -c %s "$@" 2>&1; }; \
// RUN: { fails -ffixed-r16; fails -ffixed-r29; fails -ffixed-r30; fails -ffixed-r26; fails -ffixed-r1; \
// RUN:   fails -ffixed-r32; fails -ffixed-sp; fails -mllvm -takt-fixed=x; } | FileCheck %s
// RUN: test ! -e fixed-needed.o
//
// RUN: not takt-cc -mmcu=atmega328p -Os -c %s -ffixed-r27 -ftakt-single-path=narrow 2>&1 \
// RUN:   | grep "narrow. needs r27, which is fixed: Takt's routine"
//
// Other targets have clang's own flag.
// RUN: takt-cc %{thumbv7m} -ffixed-r9 -c %s

// CHECK: fixed-needed.c:[[#@LINE+1]]:{{.*}} `arguments` needs r16, which is fixed: the calling convention passes
char arguments(long a, long b, char c) { return c; }

// CHECK: `frame` needs r29, which is fixed: Y points to its frame
char frame(void) {
  volatile char local = 1;
  return local;
}

// CHECK: `indirect` needs r30, which is fixed: only Z can
void indirect(void (*callee)(void)) { callee(); }

// CHECK: `member` needs r30, which is fixed: only Z can
char member(volatile char *bytes) { return bytes[5]; }

// CHECK: `divide` needs r26, which is fixed: it calls the library's `__udivmodhi4`
unsigned divide(unsigned a, unsigned b) { return a / b; }

unsigned long narrow(unsigned long a, unsigned b) { return a / b; }

// CHECK: needs r1, which is fixed: the calling convention makes it the zero register
// CHECK: `-ffixed-r32` names no register of AVR
// CHECK: `-ffixed-sp` names no register of AVR
// CHECK: -takt-fixed takes AVR's registers

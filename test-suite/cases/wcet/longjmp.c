// `longjmp` goes to no function, so a function whose address is taken does not stand in for its target.
// RUN: avr-gcc -mmcu=atmega328p -Os %s -o %t && not takt wcet %t fail 2>&1 | FileCheck %s
// CHECK: longjmp+0x{{[0-9a-f]+}}: error: the targets of this call or jump are unknown
#include <setjmp.h>

static jmp_buf place;
static void nothing(void) {}
void (*volatile hook)(void) = nothing;

void fail(void) { longjmp(place, 1); }
int main(void) { return 0; }

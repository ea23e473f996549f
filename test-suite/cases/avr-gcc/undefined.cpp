// avr-gcc draws no conclusions from a read of address 0, a missing result or a loop without effects.
//
// RUN: takt-c++ -mmcu=atmega328p -Os -w -S %s -o - | FileCheck %s
// CHECK-LABEL: first_byte:
// CHECK:       {{lds|ld}}
// CHECK-LABEL: no_result:
// CHECK:       ret
// CHECK-LABEL: halt:
// CHECK:       rjmp

extern "C" {
char seen;

char first_byte() { return *(char *)0; }

int no_result() { seen = 1; }

void halt(bool failed) {
  for (unsigned char i = 1; failed; i += 2) {
  }
}
}

// The interrupt handlers of Debian's Arduino core, unedited, against calls of them in simavr.
// RUN: root=/usr/share/arduino/hardware/arduino/avr; core=$root/cores/arduino; \
// RUN:   flags="-mmcu=atmega328p -Os -g -w -DF_CPU=16000000L -DDECIMAL_DIG=9 -ffunction-sections -Wl,--gc-sections \
// RUN:     -I$core -I$root/variants/standard"; \
// RUN:   avr-gcc $flags -c $core/{wiring,wiring_digital,WInterrupts,hooks}.c && \
// RUN:   avr-g++ $flags -std=gnu++11 -fno-exceptions %s $core/{HardwareSerial,HardwareSerial0,Print,Tone,abi}.cpp *.o -o %t
// RUN: for vector in 1 7 16 18 19; do bash %S/../deadline/Inputs/covers.sh %t __vector_$vector 135 || exit; done
// RUN: bash %S/../deadline/Inputs/covers.sh %t __vector_16 100
// RUN: takt wcet %t __vector_1 | FileCheck %s
// CHECK: entry 7 cycles more
// CHECK: interrupts off
// CHECK: WInterrupts.c:{{[0-9]+}}: the pointer leads to a function whose address seems to be taken: {{.*}}count_edge
//
// Printing has no false recursion, and lacks a bound only for the wait until the buffer has room.
// RUN: not takt wcet %t greet > out 2> errors && FileCheck %s --check-prefix=PRINT < out
// RUN: grep -q 'HardwareSerial.cpp.*this loop has no bound' errors && not grep -v HardwareSerial.cpp errors
// PRINT: stack {{[0-9]+}} bytes
#include <Arduino.h>

extern "C" void __vector_1(), __vector_7(), __vector_16(), __vector_18(), __vector_19();

volatile unsigned long edges;

static void count_edge() { edges++; }

extern "C" __attribute__((noinline)) void greet() { Serial.print("hello"); }

int main() {
  if (edges > 1000)
    greet();
  attachInterrupt(0, count_edge, RISING);
  tone(8, 440, 5);
  // Only the calls below may run a handler.
  EIMSK = TIMSK2 = 0;
  __vector_1();
  // Four edges, and the end of the tone.
  for (uint8_t i = 0; i < 5; i++)
    __vector_7();
  for (uint8_t i = 0; i < 70; i++) {
    __vector_16();
    __vector_18();
    __vector_19();
  }
  return Serial.available();
}

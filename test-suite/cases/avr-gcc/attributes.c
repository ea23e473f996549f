// LIKE-GCC: atmega328p atmega2560 -O0 -Os -Werror
// LIKE-GCC: atmega328p -O2 plugin
// LIKE-GCC: atmega328p -Os -flto
//
// RUN: takt-cc -mmcu=atmega328p -Os -S %s -o - | FileCheck %s
// CHECK:     task:
// CHECK-NOT: push
// CHECK:     ret

#include <avr/io.h>
#include <stdint.h>

#define KEPT __attribute__((externally_visible))

KEPT uint8_t in_value, early, results[4];
extern volatile uint8_t general __attribute__((io_low));
asm(".weak general \n general = 0x3e");
volatile uint8_t other __attribute__((address(0x4a)));

register uint8_t counter asm("r2");
register uint16_t total asm("r4");

// It has no return, and runs on into the call of `main`.
__attribute__((naked, used, section(".init8"))) static void start(void) {
  if (GPIOR2 == 0) {
    early = 7;
    return;
  }
  for (uint8_t i = GPIOR2; i; i--)
    early += GPIOR1;
}

__attribute__((naked, noinline)) static uint8_t doubled(uint8_t value) { asm volatile("lsl r24 \n ret"); }

__attribute__((naked, noinline)) static void keep(uint8_t value) {
  GPIOR2 = value;
  asm volatile("ret");
}

__attribute__((noinline, noclone, optimize("O0"))) static void step(void) {
  counter++;
  total += counter;
}

KEPT __attribute__((OS_task)) void task(uint8_t a) {
  step();
  results[0] = a;
}

__attribute__((OS_main)) int main(void) {
  counter = in_value;
  total = 0x1f0;
  step();
  asm volatile("swap %0" : "+r"(counter));
  step();
  general = in_value;
  other = doubled(in_value);
  keep(counter);
  results[1] = GPIOR0;
  results[2] = GPIOR1;
  results[3] = GPIOR2;
  return total;
}

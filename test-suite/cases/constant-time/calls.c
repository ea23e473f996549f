// Arms that call functions are padded. The callees call others, have loops, branches and local
// arrays, take arguments on the stack, and write to their caller's frame.
// SINGLE-PATH: serve constant-time avr runs=30
// SINGLE-PATH: serve constant-time atmega328p -O0 -Oz runs=30
//
// It takes the time of its longest arm. Predicated, the arms add up to more than 1,000 cycles.
// RUN: takt-cc %{atmega328p} -Os %s -o %t
// RUN: takt-test measure atmega328p %t serve --random 1 | FileCheck %s
// CHECK: cycles={{[1-3][0-9][0-9] }}
//
// The proof counts the callees' cycles: one more instruction in the innermost fails it.
// RUN: takt-cc %{atmega328p} -Os -S %s -o serve.s
// RUN: sed -i '/^mix.takt.*:/a nop' serve.s
// RUN: clang %{atmega328p} --target=avr serve.s -o %t
// RUN: not takt verify %t | FileCheck %s --check-prefix=LONG
// LONG: serve: constant time FAILS
#include <stdint.h>
#include <takt.h>

#define APART __attribute__((noinline)) static

uint8_t in_command, in_data[8], reply[8];
uint32_t in_number, total;

APART uint8_t mix(uint8_t a, uint8_t b) { return a & 1 ? a * 5 + b : (a >> 1) ^ b; }

APART uint8_t digest(const uint8_t *data) {
  uint8_t sum = 0;
#pragma loopbound min 0 max 7
  while (*data)
    sum = mix(sum, *data++);
  return sum;
}

APART void reverse(uint8_t *to, const uint8_t *from, uint8_t turn) {
  uint8_t copy[8];
  for (uint8_t i = 0; i < 8; i++)
    copy[(i + turn) & 7] = from[i];
  for (uint8_t i = 0; i < 8; i++)
    to[i] = copy[7 - i];
}

APART void add(uint32_t a, uint32_t b, uint32_t c, uint32_t d, uint32_t e, uint32_t f) {
  total += a > b ? c - d : e ^ f;
}

TAKT_CONSTANT_TIME uint8_t serve(uint8_t command, const uint8_t *data, uint32_t number) {
  uint8_t turned[8];
  switch (command & 7) {
  case 0:
    return digest(data);
  case 1:
    reverse(reply, data, number);
    return 1;
  case 2:
    reverse(turned, data, command >> 3);
    return turned[number & 7];
  case 3:
    add(number, total, number >> 8, command, ~number, data[0]);
    return mix(data[1], data[2]);
  case 4:
    return digest(data + 1) + 1;
  }
  return 0;
}

int main(void) {
  in_data[7] = 0;
  return serve(in_command, in_data, in_number);
}

// A computed `goto` reaches its label. `main` gives the first line that fails.
//
// RUN: for level in -O0 -Os -O2; do for device in attiny85 atmega2560; do \
// RUN:   takt-cc -mmcu=$device $level %s; takt-test measure $device a.out | grep -x result=0; \
// RUN: done; done
// WCET: interpret atmega328p -Os

#include <avr/pgmspace.h>
#include <stdint.h>

#define CHECK(condition)                                                                           \
  if (!(condition))                                                                                \
  return __LINE__

uint8_t in_code[8];
static volatile uint8_t program[4] = {0, 1, 0, 2}, zero = 0, one = 1;

__attribute__((noinline)) int interpret(const volatile uint8_t *code, uint8_t length) {
  static void *const operations[] = {&&add, &&twice, &&stop, &&add};
  int value = 1;
  for (uint8_t i = 0; i < length; i++) {
    goto *operations[code[i] & 3];
  add:
    value += 3;
    continue;
  twice:
    value *= 2;
  }
stop:
  return value;
}

__attribute__((noinline)) static int threaded_from_flash(const volatile uint8_t *code) {
  static void *const operations[] PROGMEM = {&&add, &&twice, &&stop};
  int value = 2;
  goto *pgm_read_ptr(&operations[*code++]);
add:
  value += 5;
  goto *pgm_read_ptr(&operations[*code++]);
twice:
  value *= 2;
  goto *pgm_read_ptr(&operations[*code++]);
stop:
  return value;
}

__attribute__((noinline)) static int by_offset(uint8_t index) {
  static const int offsets[] = {&&first - &&first, &&second - &&first};
  goto *(&&first + offsets[index]);
first:
  return 10;
second:
  return 20;
}

// As in a protothread.
__attribute__((noinline)) static int resume(void) {
  static void *volatile place;
  if (place)
    goto *place;
  place = &&second;
  return 1;
second:
  place = &&third;
  return 2;
third:
  return place == &&third ? 3 : 0;
}

int main(void) {
  interpret(in_code, sizeof in_code);
  CHECK(interpret(program, 4) == 11);
  CHECK(threaded_from_flash(program) == 19);
  CHECK(by_offset(zero) == 10 && by_offset(one) == 20);
  CHECK(resume() == 1 && resume() == 2 && resume() == 3);
  return 0;
}

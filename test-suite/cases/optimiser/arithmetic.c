// Each way to multiply and to divide, in a loop and outside one.
// LIKE-GCC: atmega328p attiny85 -Os -O2 -Oz runs=200
// RUN: takt-cc -mmcu=atmega328p -O2 -S %s -o - | FileCheck %s --implicit-check-not=__mulsi3 --implicit-check-not=__udivmodsi4
// CHECK-DAG: call __takt_quick_udivmod16
// CHECK-DAG: call __takt_quick_udivmod32_by_16
// CHECK-DAG: call __takt_quick_sdivmod32_by_16

#include <stdint.h>

uint32_t in_long, results[16];
uint16_t in_word, in_divisor;
uint8_t in_shift, digits[5];

int main(void) {
  uint32_t *out = results, wide = in_long >> (in_shift & 24);
  uint16_t divisor = in_divisor | !in_divisor;
  int16_t signed_divisor = divisor == 0xffff ? 3 : divisor;
  *out++ = wide / divisor, *out++ = wide % divisor;
  *out++ = in_word / divisor, *out++ = in_word % divisor;
  *out++ = (int32_t)in_long / signed_divisor, *out++ = (int32_t)in_long % signed_divisor;
  *out++ = in_long - in_long / 60 * 60, *out++ = (int32_t)in_long / -1000;
  *out++ = (int16_t)in_word / 7, *out++ = (int16_t)in_word % -100;
  *out++ = (int32_t)(int16_t)in_word * signed_divisor, *out++ = in_long * divisor + wide;
  *out++ = in_long * wide, *out++ = in_word * 10u;
  for (uint16_t rest = in_word, at = 0; rest; rest /= 10)
    digits[at++] = rest % 10;
  return 0;
}

// LIKE-GCC: atmega328p atmega2560 -O0 -Os
// LIKE-GCC: attiny85 -O2 plugin

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

uint8_t in_a, in_b, bytes[4], overflows;
int16_t in_number;
int32_t in_x, in_y, product;
unsigned products[3];
float reals[9];
char text[12];

static void *volatile seen;

__attribute__((noinline)) static void look(void) {
  volatile char frame[3] = {1};
  seen = __builtin_return_address(0);
  (void)frame[0];
}

// The return address is that of the label, in words.
__attribute__((noinline)) static int returns_to_the_caller(void) {
  uint16_t expected;
  asm volatile("%~call %x1 \n 1: ldi %A0, pm_lo8(1b) \n ldi %B0, pm_hi8(1b)"
               : "=d"(expected) : "i"(look) : "r18", "r19", "r20", "r21", "r24", "r25", "r26", "r27", "r30", "r31", "memory");
  return (uint16_t)seen == expected;
}

int main(void) {
  bytes[0] = __builtin_avr_swap(in_a);
  bytes[1] = __builtin_avr_insert_bits(0x01234567, in_a, 0);
  bytes[2] = __builtin_avr_insert_bits(0xff32f0f7, in_a, in_b);
  products[0] = __builtin_avr_fmul(in_a, in_b);
  products[1] = __builtin_avr_fmuls(in_a, in_b);
  products[2] = __builtin_avr_fmulsu(in_a, in_b);
  __builtin_avr_sei();
  __builtin_avr_nop();
  __builtin_avr_cli();
  __builtin_avr_wdr();
  overflows = __builtin_mul_overflow(in_x >> (in_a & 31), in_y >> (in_b & 31), &product);

#ifdef __AVR_HAVE_MUL__
  float x = in_number / 64.0f;
  reals[0] = ceil(x);
  reals[1] = floor(x);
  reals[2] = trunc(x);
  reals[3] = round(x);
  reals[4] = fmin(x, 3) + fmax(x, -3);
  reals[5] = fmod(x, 7);
  reals[6] = pow(2, x / 64);
  reals[7] = exp(x / 64) + log(fabs(x) + 1);
  reals[8] = lround(x) + ldexp(x, in_a & 7) + atan2(x, 2);
  bytes[3] = sprintf(text, "%s", in_a & 1 ? "odd" : "even") + !memcmp(text, &in_x, in_b & 3);
#endif
  return returns_to_the_caller();
}

// The routines that AVR devices get, most of them in assembly, give what the portable source gives
// when it is compiled as ordinary code. The ATmega32U2 has no multiplier.
// RUN: for device in atmega328p atmega32u2; do \
// RUN:   takt-cc -mmcu=$device -Os -ffunction-sections -Wl,--gc-sections %s -o %t.elf; \
// RUN:   takt-test measure atmega328p %t.elf --limit 400000000 --print first_wrong | FileCheck %s; \
// RUN: done
// CHECK: result=0
#include "Inputs/operands.h"
#include "Inputs/portable.h"
#include <takt.h>

#ifndef ROUNDS
#define ROUNDS 600
#endif

// The line of the first comparison to fail, and its operands.
uint64_t first_wrong[3];

#define ROUTINE_OF(Result, name, Operand, expression)                                              \
  TAKT_SINGLE_PATH static Result name(Operand a, Operand b) { return expression; }

#define EXPECT(actual, expected)                                                                   \
  if ((actual) != (expected) && !first_wrong[0])                                                   \
  first_wrong[0] = __LINE__, first_wrong[1] = a, first_wrong[2] = b

static uint32_t one_nan(uint32_t x) { return (x & 0x7fffffff) > 0x7f800000 ? 0x7fc00000 : x; }
static uint32_t bits(float x) { return one_nan(__builtin_bit_cast(uint32_t, x)); }

ROUTINE_OF(float, add, float, a + b)
TAKT_CONSTANT_TIME static float add_padded(float a, float b) { return a + b; }
ROUTINE_OF(float, multiply, float, a * b)
ROUTINE_OF(float, divide, float, a / b)
ROUTINE_OF(float, root, float, __builtin_sqrtf(a))
ROUTINE_OF(uint8_t, order, float, (a < b) + 2 * (a >= b))
ROUTINE_OF(int32_t, to_i32, float, a)
ROUTINE_OF(int64_t, to_i64, float, a)
ROUTINE_OF(float, from_i16, int16_t, a)
ROUTINE_OF(float, from_u16, uint16_t, a)
ROUTINE_OF(float, from_i32, int32_t, a)
ROUTINE_OF(float, from_u32, uint32_t, a)
ROUTINE_OF(float, from_i64, int64_t, a)

static void check_floats(void) {
  uint32_t a = random_float(32, random_word()), b = random_float(32, a);
  float x = __builtin_bit_cast(float, a), y = __builtin_bit_cast(float, b);
  EXPECT(bits(add(x, y)), one_nan(portable_add_f32(a, b)));
  EXPECT(bits(add_padded(x, y)), one_nan(portable_add_f32(a, b)));
  EXPECT(bits(multiply(x, y)), one_nan(portable_mul_f32(a, b)));
  EXPECT(bits(divide(x, y)), one_nan(portable_div_f32(a, b)));
  EXPECT(bits(root(x, y)), one_nan(portable_sqrt_f32(a)));
  EXPECT(order(x, y), portable_order_f32(a, b));
  if ((a & 0x7fffffff) < bits(0x1p31f))
    EXPECT(to_i32(x, y), (int32_t)portable_i32_from_f32(a));
  if ((a & 0x7fffffff) < bits(0x1p63f))
    EXPECT(to_i64(x, y), (int64_t)portable_i64_from_f32(a));
}

#define INTEGER_ROUTINES(n, twice)                                                                 \
  ROUTINE_OF(uint##twice##_t, udivmod##n, uint##n##_t, (uint##twice##_t)(a / b) << n | a % b)      \
  ROUTINE_OF(uint##twice##_t, sdivmod##n, int##n##_t, (uint##twice##_t)(a / b) << n | (uint##n##_t)(a % b)) \
  ROUTINE_OF(uint##n##_t, mul##n, uint##n##_t, 1u * a * b)                                         \
  ROUTINE_OF(uint##twice##_t, umul_wide##n, uint##n##_t, (uint##twice##_t)a * b)                   \
  ROUTINE_OF(uint##twice##_t, smul_wide##n, int##n##_t, (int##twice##_t)a * b)                     \
  ROUTINE_OF(uint##n##_t, shl##n, uint##n##_t, 1u * a << b)                                        \
  ROUTINE_OF(uint##n##_t, lshr##n, uint##n##_t, a >> b)                                            \
  ROUTINE_OF(int##n##_t, ashr##n, int##n##_t, a >> b)

INTEGER_ROUTINES(8, 16)
INTEGER_ROUTINES(16, 32)
INTEGER_ROUTINES(32, 64)
ROUTINE_OF(uint64_t, udiv64, uint64_t, a / b)
ROUTINE_OF(uint64_t, urem64, uint64_t, a % b)

ROUTINE_OF(uint64_t, by_half, uint32_t, (uint64_t)(a / (uint16_t)b) << 32 | a % (uint16_t)b)
ROUTINE_OF(uint64_t, signed_by_half, int32_t, (uint64_t)(a / (int16_t)b) << 32 | (uint32_t)(a % (int16_t)b))

static void check_narrow_divisors(void) {
  uint32_t a = random_integer(32), b = random_integer(16);
  if ((uint16_t)b != 0)
    EXPECT(by_half(a, b), portable_udivmod32(a, (uint16_t)b));
  if ((uint16_t)b != 0 && ((int16_t)b != -1 || (int32_t)a != INT32_MIN))
    EXPECT(signed_by_half(a, b), portable_sdivmod32(a, (int16_t)b));
}

#define SAME(name, a, b) EXPECT(name(a, b), portable_##name(a, b))

#define CHECK_INTEGERS(n)                                                                          \
  {                                                                                                \
    uint##n##_t a = random_integer(n), b = random_integer(n);                                      \
    if (b != 0)                                                                                    \
      SAME(udivmod##n, a, b);                                                                      \
    if (b != 0 && ((int##n##_t)b != -1 || (int##n##_t)a != INT##n##_MIN))                          \
      SAME(sdivmod##n, a, b);                                                                      \
    SAME(mul##n, a, b);                                                                            \
    SAME(umul_wide##n, a, b);                                                                      \
    SAME(smul_wide##n, a, b);                                                                      \
    SAME(shl##n, a, b % n);                                                                        \
    SAME(lshr##n, a, b % n);                                                                       \
    SAME(ashr##n, a, b % n);                                                                       \
  }

static void check_wide_division(void) {
  uint64_t a = random_integer(64), b = random_integer(64) >> random_word() % 64;
  if (b != 0) {
    SAME(udiv64, a, b);
    SAME(urem64, a, b);
  }
}

static void check_conversions(void) {
  uint64_t a = random_integer(32), b = random_integer(64);
  EXPECT(bits(from_i16(a, 0)), portable_i16_to_f32(a));
  EXPECT(bits(from_u16(a, 0)), portable_u16_to_f32(a));
  EXPECT(bits(from_i32(a, 0)), portable_i32_to_f32(a));
  EXPECT(bits(from_u32(a, 0)), portable_u32_to_f32(a));
  EXPECT(bits(from_i64(b, 0)), portable_i64_to_f32(b));
}

int main(void) {
  for (long i = 0; i < ROUNDS; i++) {
    check_floats();
    check_conversions();
    check_wide_division();
    check_narrow_divisors();
    CHECK_INTEGERS(8)
    CHECK_INTEGERS(16)
    CHECK_INTEGERS(32)
  }
  return first_wrong[0];
}

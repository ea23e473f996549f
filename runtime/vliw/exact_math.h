/* The functions of <math.h> whose results are exact. Those on floats compute with doubles. */

#include <math.h>

HELPER uint64_t bits_of(double x) {
    return __builtin_bit_cast(uint64_t, x);
}

HELPER double power_of_two(int exponent) {
    return __builtin_bit_cast(double, (uint64_t)(exponent + 1023) << 52);
}

/* From 2^52 on, every double is whole. */
INLINED double __vliw_roundeven(double x) {
    double size = __builtin_fabs(x);
    return __builtin_copysign(size < 0x1p52 ? size + 0x1p52 - 0x1p52 : size, x);
}

INLINED double __vliw_floor(double x) {
    double nearest = __vliw_roundeven(x);
    return nearest > x ? nearest - 1 : nearest;
}

INLINED double __vliw_ceil(double x) { return -__vliw_floor(-x); }
INLINED double __vliw_trunc(double x) { return __builtin_copysign(__vliw_floor(__builtin_fabs(x)), x); }
INLINED double __vliw_round(double x) { return __vliw_trunc(x + __builtin_copysign(0x1.fffffffffffffp-2, x)); }
INLINED double __vliw_minimum(double a, double b) { return a != a || b != b ? a + b : __builtin_fmin(a, b); }
INLINED double __vliw_maximum(double a, double b) { return a != a || b != b ? a + b : __builtin_fmax(a, b); }

double __vliw_fraction(double x) {
    return __builtin_copysign(__builtin_isinf(x) ? 0 : x - __vliw_trunc(x), x);
}

/* As frexp has it: the significand lies between a half and one. */
int __vliw_exponent(double x) {
    if (x == 0 || !__builtin_isfinite(x))
        return 0;
    bool is_tiny = __builtin_fabs(x) < 0x1p-1022;
    return (bits_of(is_tiny ? x * 0x1p64 : x) >> 52 & 0x7ff) - (is_tiny ? 1086 : 1022);
}

double __vliw_ldexp(double x, int exponent) {
    /* The steps down stop short of subnormal numbers, so that only the last can round. */
    for (int step = 0; step < 2 && exponent > 1023; step++, exponent -= 1023)
        x *= 0x1p1023;
    for (int step = 0; step < 2 && exponent < -1022; step++, exponent += 969)
        x *= 0x1p-969;
    return x * power_of_two(exponent > 1023 ? 1023 : exponent < -1022 ? -1022 : exponent);
}

double __vliw_significand(double x) {
    return __vliw_ldexp(x, -__vliw_exponent(x));
}

/* Each round takes up to 50 bits off the quotient, and the fused product leaves the exact rest. */
double __vliw_fmod(double x, double y) {
    double rest = __builtin_fabs(x), divisor = __builtin_fabs(y);
    if (!__builtin_isfinite(x) || !(divisor > 0))
        return NAN;
    while (rest >= divisor) {
        double step = divisor;
        if (rest > 0x1p50 * divisor)
            step = __vliw_ldexp(divisor, __vliw_exponent(rest) - __vliw_exponent(divisor) - 49);
        double quotient = __vliw_floor(rest / step), left = __builtin_fma(-quotient, step, rest);
        rest = left < 0 ? __builtin_fma(1 - quotient, step, rest) : left;
    }
    return __builtin_copysign(rest, x);
}

double __vliw_powi(double base, int exponent) {
    double power = 1;
    for (unsigned rest = exponent < 0 ? -(unsigned)exponent : (unsigned)exponent; rest != 0; rest >>= 1, base *= base)
        power *= rest & 1 ? base : 1;
    return exponent < 0 ? 1 / power : power;
}

/* As builtins they become LLVM's intrinsics, which it folds and moves. The plugin turns those that remain into
   operations of the machine, or into calls of the routine with the same name. */
#define AS_BUILTIN(name)                                          \
    INLINED double name(double x) { return __builtin_##name(x); } \
    INLINED float name##f(float x) { return __builtin_##name##f(x); }
#define AS_BUILTIN_2(name, Second)                                                  \
    INLINED double name(double x, Second(double) y) { return __builtin_##name(x, y); } \
    INLINED float name##f(float x, Second(float) y) { return __builtin_##name##f(x, y); }
#define SAME(type) type
#define INT(type) int

AS_BUILTIN(fabs) AS_BUILTIN(sqrt) AS_BUILTIN(floor) AS_BUILTIN(ceil) AS_BUILTIN(trunc) AS_BUILTIN(round)
AS_BUILTIN(rint) AS_BUILTIN(nearbyint)
AS_BUILTIN_2(fmin, SAME) AS_BUILTIN_2(fmax, SAME) AS_BUILTIN_2(copysign, SAME) AS_BUILTIN_2(fmod, SAME)
AS_BUILTIN_2(ldexp, INT)

INLINED double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
INLINED float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
INLINED double scalbn(double x, int exponent) { return ldexp(x, exponent); }
INLINED float scalbnf(float x, int exponent) { return ldexpf(x, exponent); }
INLINED double frexp(double x, int *exponent) { return __builtin_frexp(x, exponent); }
INLINED float frexpf(float x, int *exponent) { return __builtin_frexpf(x, exponent); }
INLINED double modf(double x, double *whole) { return __builtin_modf(x, whole); }
INLINED float modff(float x, float *whole) { return __builtin_modff(x, whole); }
INLINED long lround(double x) { return round(x); }
INLINED long lroundf(float x) { return round(x); }
INLINED long long llround(double x) { return round(x); }
INLINED long long llroundf(float x) { return round(x); }
INLINED long lrint(double x) { return rint(x); }
INLINED long lrintf(float x) { return rint(x); }
INLINED long long llrint(double x) { return rint(x); }
INLINED long long llrintf(float x) { return rint(x); }

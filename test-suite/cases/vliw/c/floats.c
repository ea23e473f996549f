// Comparisons, classes and the exact functions of <math.h>, with zeros, infinities and NaN.
// VLIW: Cl_2_111_4 -ftakt-effort=0
#include <math.h>

#include "Inputs/show.h"

static volatile double samples[] = {
    0, -0.0, 0.5, -0.5, 0.49999999999999994, 1, 1.5, -2.5, 3.75, 1e-40, -1e-310, 8388607.5, 4503599627370497.0,
    -1e19, 1.7e308, INFINITY, -INFINITY, NAN,
};

#define CHECK(name, Type, f)                                                                    \
    APART static void name(Type a, Type b) {                                                    \
        mix_double(a + b), mix_double(a - b), mix_double(a * b), mix_double(a / b), mix_double(-a); \
        mix((a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * !(a > b) + 32 * !(a >= b)); \
        mix(islessgreater(a, b) + 2 * isunordered(a, b) + 4 * !!isnormal(a) + 8 * !!isinf(a));  \
        mix(!!isfinite(a) + 2 * !!isnan(a) + 4 * (a == a && signbit(a)));                       \
        mix_double(a < b ? a : b), mix_double(fabs##f(a)), mix_double(sqrt##f(a));              \
        mix_double(fmin##f(a, b) + 0), mix_double(fmax##f(a, b) + 0), mix_double(fma##f(a, b, 3)); \
        mix_double(floor##f(a)), mix_double(ceil##f(a)), mix_double(trunc##f(a));               \
        mix_double(round##f(a)), mix_double(rint##f(a)), mix_double(fmod##f(a, b));             \
        mix_double(b == b ? copysign##f(a, b) : 0), mix_double(ldexp##f(a, -1050));             \
        int exponent;                                                                           \
        Type whole;                                                                             \
        mix_double(frexp##f(a, &exponent)), mix(isfinite(a) ? exponent : 0);                    \
        mix_double(modf##f(a, &whole)), mix_double(whole);                                      \
        if (fabs##f(a) < 1e9)                                                                   \
            mix((int)a), mix((unsigned)fabs##f(a)), mix(lround##f(a)), mix(llrint##f(a));       \
    }

CHECK(singles, float, f)
CHECK(doubles, double, )

int main(void) {
    for (int i = 0; i < COUNT(samples); i++) {
        for (int j = 0; j < COUNT(samples); j++)
            singles(samples[i], samples[j]), doubles(samples[i], samples[j]);
        show();
    }
}

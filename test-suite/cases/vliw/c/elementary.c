// Libraries may differ in the last bit, so this compares 14 digits.
// VLIW: PV_222_4 -ftakt-effort=0
#include <math.h>
#include <stdio.h>

static double (*const volatile unary[])(double) = {
    sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, exp, exp2, expm1, log, log2, log10, log1p, cbrt,
};
static double (*const volatile binary[])(double, double) = {pow, atan2, hypot};
static const double samples[] = {0, -0.0, 1e-30, 0.3, -0.7, 1, -1, 2, M_PI, -3, 40.5, 709.9, 1e22, 1e300, INFINITY, NAN};

static void print(double x) {
    printf(x == x ? " %.14g" : " nan", x);
}

int main(void) {
    for (const double *x = samples; x < samples + 16; x++, puts("")) {
        for (int f = 0; f < 17; f++)
            print(unary[f](*x));
        for (int f = 0; f < 3; f++)
            for (const double *y = samples; y < samples + 16; y++)
                print(binary[f](*x, *y));
    }
}

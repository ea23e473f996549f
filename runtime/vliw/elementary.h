/* The elementary functions. They work with some 70 bits and round once, so a result is nearly always the double
 * nearest to the true value, and then the same as that of any good library. */

/* 1 / n! */
static const pair INVERSE_FACTORIALS[] = {
    {0x1p+0, 0}, {0x1p+0, 0},
    {0x1p-1, 0}, {0x1.5555555555555p-3, 0x1.5555555555555p-57},
    {0x1.5555555555555p-5, 0x1.5555555555555p-59}, {0x1.1111111111111p-7, 0x1.1111111111111p-63},
    {0x1.6c16c16c16c17p-10, -0x1.f49f49f49f49fp-65}, {0x1.a01a01a01a01ap-13, 0x1.a01a01a01a01ap-73},
    {0x1.a01a01a01a01ap-16, 0x1.a01a01a01a01ap-76}, {0x1.71de3a556c734p-19, -0x1.c154f8ddc6c00p-73},
    {0x1.27e4fb7789f5cp-22, 0x1.cbbc05b4fa99ap-76}, {0x1.ae64567f544e4p-26, -0x1.c062e06d1f209p-80},
    {0x1.1eed8eff8d898p-29, -0x1.2aec959e14c06p-83}, {0x1.6124613a86d09p-33, 0x1.f28e0cc748ebep-87},
    {0x1.93974a8c07c9dp-37, 0x1.05d6f8a2efd1fp-92}, {0x1.ae7f3e733b81fp-41, 0x1.1d8656b0ee8cbp-97},
    {0x1.ae7f3e733b81fp-45, 0x1.1d8656b0ee8cbp-101}, {0x1.952c77030ad4ap-49, 0x1.ac981465ddc6cp-103},
    {0x1.6827863b97d97p-53, 0x1.eec01221a8b0bp-107}, {0x1.2f49b46814157p-57, 0x1.2650f61dbdcb4p-112},
    {0x1.e542ba4020225p-62, 0x1.ea72b4afe3c2fp-120}, {0x1.71b8ef6dcf572p-66, -0x1.d043ae40c4647p-120},
};

/* 1 / (2n + 1) */
static const pair INVERSE_ODDS[] = {
    {0x1p+0, 0}, {0x1.5555555555555p-2, 0x1.5555555555555p-56},
    {0x1.999999999999ap-3, -0x1.999999999999ap-57}, {0x1.2492492492492p-3, 0x1.2492492492492p-57},
    {0x1.c71c71c71c71cp-4, 0x1.c71c71c71c71cp-58}, {0x1.745d1745d1746p-4, -0x1.745d1745d1746p-59},
    {0x1.3b13b13b13b14p-4, -0x1.3b13b13b13b14p-58}, {0x1.1111111111111p-4, 0x1.1111111111111p-60},
    {0x1.e1e1e1e1e1e1ep-5, 0x1.e1e1e1e1e1e1ep-61}, {0x1.af286bca1af28p-5, 0x1.af286bca1af28p-59},
    {0x1.8618618618618p-5, 0x1.8618618618618p-59}, {0x1.642c8590b2164p-5, 0x1.642c8590b2164p-60},
    {0x1.47ae147ae147bp-5, -0x1.eb851eb851eb8p-61}, {0x1.2f684bda12f68p-5, 0x1.2f684bda12f68p-59},
    {0x1.1a7b9611a7b96p-5, 0x1.1a7b9611a7b96p-61}, {0x1.0842108421084p-5, 0x1.0842108421084p-60},
};

/* The digits of 2 / pi after the point, in base 2^24. */
static const uint32_t TWO_OVER_PI[] = {
    0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041, 0xfe5163, 0xabdebb,
    0xc561b7, 0x246e3a, 0x424dd2, 0xe00649, 0x2eea09, 0xd1921c, 0xfe1deb, 0x1cb129, 0xa73ee8, 0x8235f5,
    0x2ebb44, 0x84e99c, 0x7026b4, 0x5f7e41, 0x3991d6, 0x398353, 0x39f49c, 0x845f8b, 0xbdf928, 0x3b1ff8,
    0x97ffde, 0x05980f, 0xef2f11, 0x8b5a0a, 0x6d1f6d, 0x367ecf, 0x27cb09, 0xb74f46, 0x3f669e, 0x5fea2d,
    0x7527ba, 0xc7ebe5, 0xf17b3d, 0x0739f7, 0x8a5292, 0xea6bfb, 0x5fb11f, 0x8d5d08, 0x560330, 0x46fc7b,
};

/* e^x is (1 + the result) * 2^*twos. |x| is below 1100. */
static OUT_OF_LINE pair reduced_exp(pair x, int *twos) {
    double whole = rint(x.high / LN_2.high);
    *twos = whole;
    x = sum(x, product(LN_2, exactly(-whole)));
    return product(x, polynomial(x, INVERSE_FACTORIALS + 1, 1, 17, 5));
}

static OUT_OF_LINE double exp_of_product(double a, pair b) {
    double estimate = a * b.high;
    if (!(fabs(estimate) < 1000))
        return estimate < 0 ? 0 : estimate * INFINITY;
    int twos;
    pair rest = reduced_exp(product(exactly(a), b), &twos);
    return ldexp(sum(exactly(1), rest).high, twos);
}

double __vliw_exp(double x) { return exp_of_product(x, exactly(1)); }
double __vliw_exp2(double x) { return exp_of_product(x, LN_2); }
double __vliw_exp10(double x) { return exp_of_product(x, LN_10); }

/* e^x - 1, for |x| up to 100. */
static pair exp_less_one(double x) {
    int twos;
    pair rest = reduced_exp(exactly(x), &twos);
    return sum(scaled(rest, power_of_two(twos)), sum(exactly(power_of_two(twos)), exactly(-1)));
}

double expm1(double x) {
    return x == 0 ? x : fabs(x) < 100 ? exp_less_one(x).high : __vliw_exp(x) - 1;
}

/* (e^|x| + sign * e^-|x|) / 2 */
static OUT_OF_LINE double half_sum_of_exps(double x, double sign) {
    x = fabs(x);
    if (!(x < 50))
        return x < 1000 ? exp_of_product(1, sum(exactly(x), negative(LN_2))) : x * INFINITY;
    pair above = exp_less_one(x), below = quotient(above, sum(above, exactly(1)));
    return sum(sum(above, scaled(below, -sign)), exactly(1 + sign)).high / 2;
}

double __vliw_sinh(double x) { return copysign(half_sum_of_exps(x, -1), x); }
double __vliw_cosh(double x) { return half_sum_of_exps(x, 1); }

double __vliw_tanh(double x) {
    if (!(fabs(x) < 50))
        return x != x ? x : copysign(1, x);
    pair above = exp_less_one(2 * fabs(x));
    return copysign(quotient(above, sum(above, exactly(2))).high, x);
}

/* ln(1 + x) = 2 artanh(x / (2 + x)), for 1 + x within a factor of the root of two from 1. */
static pair log_near_one(pair x) {
    pair ratio = quotient(scaled(x, 2), sum(x, exactly(2)));
    return product(ratio, polynomial(scaled(product(ratio, ratio), 0.25), INVERSE_ODDS, 1, 16, 5));
}

/* For a positive, finite number. */
static OUT_OF_LINE pair natural_log(pair x) {
    int twos = __vliw_exponent(x.high);
    twos -= ldexp(x.high, -twos) < M_SQRT1_2;
    pair above_one = sum(exactly(ldexp(x.high, -twos) - 1), exactly(ldexp(x.low, -twos)));
    return sum(product(LN_2, exactly(twos)), log_near_one(above_one));
}

static OUT_OF_LINE double logarithm(pair x, pair log_of_base) {
    if (!(x.high > 0 && x.high < INFINITY))
        return x.high == 0 ? -INFINITY : x.high < 0 ? NAN : x.high;
    return quotient(natural_log(x), log_of_base).high;
}

double __vliw_log(double x) { return logarithm(exactly(x), exactly(1)); }
double __vliw_log2(double x) { return logarithm(exactly(x), LN_2); }
double __vliw_log10(double x) { return logarithm(exactly(x), LN_10); }

double log1p(double x) {
    return fabs(x) < 0x1p-60 || x == INFINITY ? x : logarithm(sum(exactly(1), exactly(x)), exactly(1));
}

double __vliw_pow(double x, double y) {
    double size = fabs(x);
    if (y == 0 || x == 1 || (size == 1 && isinf(y)))
        return 1;
    bool is_whole = rint(y) == y, is_odd = is_whole && rint(y / 2) != y / 2;
    if (x != x || y != y || (x < 0 && x > -INFINITY && !is_whole))
        return NAN;
    double power = size == 0 || size == INFINITY ? ((size == 0) == (y > 0) ? 0 : INFINITY)
                                                 : exp_of_product(y, natural_log(exactly(size)));
    return is_odd ? copysign(power, x) : power;
}

double cbrt(double x) {
    if (x == 0 || !isfinite(x))
        return x;
    return copysign(exp_of_product(1, quotient(natural_log(exactly(fabs(x))), exactly(3))), x);
}

/* Scales both by one power of two, so that the larger is near 1. Returns its exponent before. */
HELPER int bring_near_one(double *x, double *y) {
    int twos = __vliw_exponent(fmax(fabs(*x), fabs(*y)));
    *x = ldexp(*x, -twos), *y = ldexp(*y, -twos);
    return twos;
}

double hypot(double x, double y) {
    if (isinf(x) || isinf(y))
        return INFINITY;
    int twos = bring_near_one(&x, &y);
    return ldexp(root(sum(product(exactly(x), exactly(x)), product(exactly(y), exactly(y)))).high, twos);
}

/* x is the result plus *quarters right angles, and whole turns. It is finite and not negative. */
static OUT_OF_LINE pair reduce_angle(double x, int *quarters) {
    *quarters = 0;
    if (x <= M_PI_4)
        return exactly(x);
    /* Multiplies by 2 / pi one digit at a time, from the first that adds more than whole turns. */
    int first = (__vliw_exponent(x) - 55) / 24;
    first = first < 0 ? 0 : first;
    x = ldexp(x, -24 * first);
    pair rest = {};
    for (int index = first; index < first + 8; index++) {
        x *= 0x1p-24;
        double high = x * TWO_OVER_PI[index], parts[] = {high, fma(x, TWO_OVER_PI[index], -high)};
        for (int part = 0; part < 2; part++) {
            rest = sum(rest, exactly(parts[part] - 4 * rint(parts[part] / 4)));
            double whole = rint(rest.high);
            *quarters += (int)whole;
            rest = normalised(rest.high - whole, rest.low);
        }
    }
    return product(rest, HALF_PI);
}

/* Of an angle up to pi / 4, plus some right angles. */
static OUT_OF_LINE pair sine(pair angle, int quarters) {
    bool is_cosine = quarters & 1;
    pair value = polynomial(negative(product(angle, angle)), INVERSE_FACTORIALS + !is_cosine, 2, 11, 4);
    value = is_cosine ? value : product(value, angle);
    return quarters & 2 ? negative(value) : value;
}

double __vliw_sin(double x) {
    if (x == 0 || !isfinite(x))
        return x * 0;
    int quarters;
    pair angle = reduce_angle(fabs(x), &quarters);
    return sine(angle, quarters + 2 * (x < 0)).high;
}

double __vliw_cos(double x) {
    if (!isfinite(x))
        return x * 0;
    int quarters;
    pair angle = reduce_angle(fabs(x), &quarters);
    return sine(angle, quarters + 1).high;
}

double __vliw_tan(double x) {
    if (x == 0 || !isfinite(x))
        return x * 0;
    int quarters;
    pair angle = reduce_angle(fabs(x), &quarters);
    return quotient(sine(angle, quarters + 2 * (x < 0)), sine(angle, quarters + 1)).high;
}

/* The angle of a point with y >= 0. The larger coordinate is near 1. */
static OUT_OF_LINE double angle_of(pair x, pair y) {
    bool is_left = signbit(x.high);
    x = is_left ? negative(x) : x;
    bool is_steep = y.high > x.high;
    pair slope = is_steep ? quotient(x, y) : quotient(y, x);
    double factor = 1;
    /* Halves the angle until the series converges quickly. */
    for (; slope.high > 0.2; factor *= 2)
        slope = quotient(slope, sum(exactly(1), root(sum(exactly(1), product(slope, slope)))));
    pair angle = product(scaled(slope, factor), polynomial(negative(product(slope, slope)), INVERSE_ODDS, 1, 16, 4));
    angle = is_steep ? sum(HALF_PI, negative(angle)) : angle;
    return (is_left ? sum(scaled(HALF_PI, 2), negative(angle)) : angle).high;
}

double __vliw_atan2(double y, double x) {
    if (x != x || y != y)
        return x + y;
    if (isinf(x) || isinf(y))
        x = copysign(isinf(x) != 0, x), y = copysign(isinf(y) != 0, y);
    if (y == 0)
        x = copysign(1, x);
    if (x > 0 && fabs(y) < 0x1p-60 * x)
        return y / x;
    bring_near_one(&x, &y);
    return copysign(angle_of(exactly(x), exactly(fabs(y))), y);
}

double __vliw_atan(double x) {
    return __vliw_atan2(x, 1);
}

/* The other leg of a right triangle whose hypotenuse is 1. */
static pair other_leg(double x) {
    return root(product(sum(exactly(1), exactly(x)), sum(exactly(1), exactly(-x))));
}

double __vliw_asin(double x) { return fabs(x) <= 1 ? copysign(angle_of(other_leg(x), exactly(fabs(x))), x) : NAN; }
double __vliw_acos(double x) { return fabs(x) <= 1 ? angle_of(exactly(x), other_leg(x)) : NAN; }

AS_BUILTIN(sin) AS_BUILTIN(cos) AS_BUILTIN(tan) AS_BUILTIN(asin) AS_BUILTIN(acos) AS_BUILTIN(atan)
AS_BUILTIN(sinh) AS_BUILTIN(cosh) AS_BUILTIN(tanh)
AS_BUILTIN(exp) AS_BUILTIN(exp2) AS_BUILTIN(log) AS_BUILTIN(log2) AS_BUILTIN(log10)
AS_BUILTIN_2(pow, SAME) AS_BUILTIN_2(atan2, SAME)

float expm1f(float x) { return expm1(x); }
float log1pf(float x) { return log1p(x); }
float cbrtf(float x) { return cbrt(x); }
float hypotf(float x, float y) { return hypot(x, y); }

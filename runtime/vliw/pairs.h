/* Numbers of about 100 bits, as the sum of two doubles. */

typedef struct {
    /* `high` is the double nearest to the sum. */
    double high, low;
} pair;

static const pair HALF_PI = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54};
static const pair LN_2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
static const pair LN_10 = {0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53};

HELPER pair exactly(double x) {
    return (pair){x, 0};
}

HELPER pair negative(pair x) {
    return (pair){-x.high, -x.low};
}

/* `factor` is a power of two. */
HELPER pair scaled(pair x, double factor) {
    return (pair){x.high * factor, x.low * factor};
}

HELPER pair normalised(double large, double small) {
    double high = large + small;
    return (pair){high, small - (high - large)};
}

static OUT_OF_LINE pair sum(pair a, pair b) {
    double high = a.high + b.high, from_b = high - a.high;
    return normalised(high, (a.high - (high - from_b)) + (b.high - from_b) + (a.low + b.low));
}

static OUT_OF_LINE pair product(pair a, pair b) {
    double high = a.high * b.high;
    return normalised(high, fma(a.high, b.high, -high) + fma(a.high, b.low, a.low * b.high));
}

static OUT_OF_LINE pair quotient(pair a, pair b) {
    double high = a.high / b.high;
    return normalised(high, (fma(-high, b.high, a.high) + fma(-high, b.low, a.low)) / b.high);
}

static pair root(pair x) {
    double high = sqrt(x.high);
    return high == 0 ? x : normalised(high, (fma(-high, high, x.high) + x.low) / (2 * high));
}

/* A polynomial, its constant first. The terms after the first `exact` are small, so doubles do for them. */
static OUT_OF_LINE pair polynomial(pair x, const pair *coefficients, int stride, int count, int exact) {
    double tail = 0;
    while (count > exact)
        tail = fma(tail, x.high, coefficients[--count * stride].high);
    pair value = exactly(tail);
    while (count > 0)
        value = sum(product(value, x), coefficients[--count * stride]);
    return value;
}

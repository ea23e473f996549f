/* Wide division and conversions, and the arithmetic of <stdlib.h>. */

#include <limits.h>

/* A lower bound of a / b, given that of 1 / b. It is short by less than a part in 2^47, and one. */
HELPER uint64_t estimate_quotient(uint64_t a, double inverse) {
    double estimate = ((uint32_t)(a >> 32) * 0x1p32 + (uint32_t)a) * inverse;
    uint32_t high = estimate * 0x1p-32;
    return (uint64_t)high << 32 | (uint32_t)(estimate - high * 0x1p32);
}

uint64_t __vliw_udiv64(uint64_t a, uint64_t b) {
    if ((a | b) >> 32 == 0)
        return (uint32_t)a / (uint32_t)b;
    double inverse = (1 - 0x1p-49) / ((uint32_t)(b >> 32) * 0x1p32 + (uint32_t)b);
    uint64_t quotient = estimate_quotient(a, inverse);
    quotient += estimate_quotient(a - quotient * b, inverse);
    return quotient + (a - quotient * b >= b);
}

INLINED int64_t __vliw_sdiv64(int64_t a, int64_t b) {
    uint64_t a_sign = a >> 63, b_sign = b >> 63, sign = a_sign ^ b_sign;
    return ((((a ^ a_sign) - a_sign) / ((b ^ b_sign) - b_sign)) ^ sign) - sign;
}

INLINED double __vliw_double_from_u64(uint64_t x) {
    return (uint32_t)(x >> 32) * 0x1p32 + (uint32_t)x;
}

INLINED double __vliw_double_from_s64(int64_t x) {
    return (int32_t)(x >> 32) * 0x1p32 + (uint32_t)x;
}

/* One sticky bit stands for those that a double would lose, so that the result is rounded only once. */
HELPER uint64_t keep_53_bits(uint64_t x, bool is_long) {
    return is_long && (x & 0xfff) ? (x & ~0xfffull) | 0x800 : x;
}

INLINED float __vliw_float_from_u64(uint64_t x) {
    return __vliw_double_from_u64(keep_53_bits(x, x >> 53 != 0));
}

INLINED float __vliw_float_from_s64(int64_t x) {
    return __vliw_double_from_s64(keep_53_bits(x, (uint64_t)(x >> 53) + 1 > 1));
}

INLINED uint64_t __vliw_u64_from_double(double x) {
    uint32_t high = x * 0x1p-32;
    return (uint64_t)high << 32 | (uint32_t)(x - high * 0x1p32);
}

INLINED int64_t __vliw_s64_from_double(double x) {
    uint64_t magnitude = __vliw_u64_from_double(__builtin_fabs(x));
    return x < 0 ? -magnitude : magnitude;
}

INLINED int abs(int x) { return x < 0 ? -x : x; }
INLINED long labs(long x) { return x < 0 ? -x : x; }
INLINED long long llabs(long long x) { return x < 0 ? -x : x; }

static unsigned long long parse(const char *text, char **end, int base, bool *is_negative, bool *overflows) {
    const char *next = text, *last = text;
    while (isspace(*next))
        next++;
    *is_negative = *next == '-';
    next += *next == '-' || *next == '+';
    if ((base == 0 || base == 16) && next[0] == '0' && tolower(next[1]) == 'x' && isxdigit(next[2]))
        next += 2, base = 16;
    if (base == 0)
        base = *next == '0' ? 8 : 10;
    unsigned long long number = 0;
    for (*overflows = false; isalnum(*next); last = ++next) {
        int digit = isdigit(*next) ? *next - '0' : tolower(*next) - 'a' + 10;
        if (digit >= base)
            break;
        *overflows |= __builtin_mul_overflow(number, (unsigned)base, &number);
        *overflows |= __builtin_add_overflow(number, (unsigned)digit, &number);
    }
    if (end)
        *end = (char *)last;
    return number;
}

/* `most` is the limit of a positive number. */
static unsigned long long parse_up_to(const char *text, char **end, int base, unsigned long long most, bool is_signed) {
    bool is_negative, overflows;
    unsigned long long number = parse(text, end, base, &is_negative, &overflows);
    most += is_signed && is_negative;
    if (overflows || number > most) {
        errno = ERANGE;
        return most;
    }
    return is_negative ? -number : number;
}

long strtol(const char *text, char **end, int base) { return parse_up_to(text, end, base, LONG_MAX, true); }
long long strtoll(const char *text, char **end, int base) { return parse_up_to(text, end, base, LLONG_MAX, true); }
unsigned long strtoul(const char *text, char **end, int base) { return parse_up_to(text, end, base, ULONG_MAX, false); }
unsigned long long strtoull(const char *text, char **end, int base) { return parse_up_to(text, end, base, ULLONG_MAX, false); }
int atoi(const char *text) { return strtol(text, NULL, 10); }
long atol(const char *text) { return strtol(text, NULL, 10); }

static void exchange(char *a, char *b, size_t size) {
    for (; size > 0; size--, a++, b++) {
        char kept = *a;
        *a = *b;
        *b = kept;
    }
}

/* Shell's sort, which needs no memory. */
void qsort(void *array, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    for (size_t gap = count; gap > 1;) {
        gap = gap < 5 ? 1 : gap / 9 * 4 + 1;
        for (size_t next = gap; next < count; next++)
            for (char *at = (char *)array + next * size; at >= (char *)array + gap * size; at -= gap * size) {
                if (compare(at - gap * size, at) <= 0)
                    break;
                exchange(at - gap * size, at, size);
            }
    }
}

void *bsearch(const void *key, const void *array, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    for (size_t first = 0, end = count; first < end;) {
        size_t middle = first + (end - first) / 2;
        char *element = (char *)array + middle * size;
        int order = compare(key, element);
        if (order == 0)
            return element;
        if (order < 0)
            end = middle;
        else
            first = middle + 1;
    }
    return NULL;
}

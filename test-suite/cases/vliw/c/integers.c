// Every operator and builtin, at every width, on the values where carries and signs change.
// VLIW: Cl_2_111_4 -ftakt-effort=0
#include "Inputs/show.h"

static volatile uint64_t samples[] = {
    0, 1, 2, 7, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 0x1ffffff, 0x7fffffff, 0x80000000, 0xffffffff, 0x100000000,
    0x123456789, 0xfedcba9876543210, 0x7fffffffffffffff, 0x8000000000000000, -0x80000000ll, -1000, -1,
};

#define OPERATORS(name, Signed, Unsigned, bits)                                           \
    APART static void name(Unsigned a, Unsigned b) {                                      \
        Signed x = a, y = b, r;                                                           \
        Unsigned u;                                                                       \
        unsigned places = (unsigned)b % bits;                                             \
        mix((Unsigned)(a + b)), mix((Signed)(a - b)), mix((Unsigned)(1u * a * b));        \
        mix((Signed)(a & ~b)), mix((Unsigned)(1u * a << places)), mix(a >> places);       \
        mix(x >> places), mix(x >> (bits - 3)), mix((Unsigned)(1u * a << (bits - 5)));    \
        mix((a < b) + 2 * (x < y) + 4 * (x >= y) + 8 * (a == b) + 16 * (x > -2));         \
        mix(x < y ? x : y), mix(a < b ? b : a), mix((x > y) - (x < y));                   \
        mix(x / 8), mix(x % 8), mix(a / 10), mix(x % 1000);                               \
        if (b != 0)                                                                       \
            mix(a / b), mix(a % b);                                                       \
        if (y != 0 && y != -1)                                                            \
            mix(x / y), mix(x % y);                                                       \
        mix(__builtin_add_overflow(x, y, &r)), mix(__builtin_sub_overflow(a, b, &u));     \
        mix(__builtin_mul_overflow(x, y, &r)), mix(r), mix(__builtin_mul_overflow(a, b, &u)); \
        mix(__builtin_popcountg(a)), mix(__builtin_clzg(a, bits)), mix(__builtin_ctzg(a, bits)); \
        mix((Signed)__builtin_elementwise_add_sat(x, y)), mix(__builtin_elementwise_sub_sat(x, y)); \
        mix(__builtin_elementwise_add_sat(a, b)), mix(__builtin_elementwise_sub_sat(a, b)); \
        mix((Unsigned)__builtin_elementwise_abs(x)), mix(__builtin_elementwise_bitreverse(a)); \
    }

OPERATORS(bytes, int8_t, uint8_t, 8)
OPERATORS(halves, int16_t, uint16_t, 16)
OPERATORS(odd, _BitInt(24), unsigned _BitInt(24), 24)
OPERATORS(words, int32_t, uint32_t, 32)
OPERATORS(longer, _BitInt(40), unsigned _BitInt(40), 40)
OPERATORS(pairs, int64_t, uint64_t, 64)

APART static void others(uint64_t a, uint64_t b) {
    mix((int64_t)(int32_t)a * (int32_t)b), mix((uint64_t)(uint32_t)a * (uint32_t)b);
    mix((int64_t)(int32_t)a * (uint32_t)b), mix((int64_t)(int32_t)a * 0x87654321);
    mix(__builtin_bswap16(a)), mix(__builtin_bswap32(a)), mix(__builtin_bswap64(a));
    mix(__builtin_rotateleft8(a, b)), mix(__builtin_rotateright16(a, b)), mix(__builtin_rotateleft32(a, b));
    mix(__builtin_rotateright64(a, b)), mix(__builtin_rotateleft64(a, 13)), mix(__builtin_rotateleft64(a, 40));
    mix_double(a), mix_double((int64_t)a), mix_double((float)a), mix_double((float)(int64_t)(a + b));
    mix((int64_t)((int64_t)a * 0.75)), mix((uint64_t)(a * 0.75)), mix((int64_t)((int32_t)a * 9.5f));

    typedef unsigned _BitInt(128) Wide;
    Wide product = (Wide)a * b + a, shifted = product << (b & 127) ^ (_BitInt(128))product >> (a & 127);
    mix(product >> 64), mix(shifted), mix(shifted >> 64), mix(product - shifted < a);
}

int main(void) {
    for (int i = 0; i < COUNT(samples); i++) {
        for (int j = 0; j < COUNT(samples); j++) {
            uint64_t a = samples[i], b = samples[j];
            bytes(a, b), halves(a, b), odd(a, b), words(a, b), longer(a, b), pairs(a, b), others(a, b);
        }
        mix(((unsigned _BitInt(96))samples[i] << 30) / (samples[15] + i) >> 8);
        show();
    }
}

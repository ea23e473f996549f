// The start of every random program for a VLIW machine: seeded input, and checksums by putchar.
#include <stdint.h>

#define NOINLINE __attribute__((noinline))
typedef uint8_t u8; typedef uint16_t u16; typedef uint32_t u32; typedef uint64_t u64;
typedef int8_t i8; typedef int16_t i16; typedef int32_t i32; typedef int64_t i64;
typedef float f32; typedef double f64;

int putchar(int);
static u32 seed = 1, checksum;

static inline u32 next(void) { return (seed = seed * 1664525u + 1013904223u) >> 16; }
static inline void check(u32 x) { checksum = (checksum ^ x ^ checksum >> 15) * 16777619u + 1; }
static inline void check_wide(u64 x) { check(x), check(x >> 32); }
// C does not fix the bits of a NaN.
static inline void check_float(f64 x) { check_wide(x == x ? __builtin_bit_cast(u64, x) : 1); }

// With `is_shaped`, elements are often small or near a power of two.
static NOINLINE void fill(volatile void *data, int bytes, int is_shaped) {
  volatile u8 *at = data;
  int shape = is_shaped ? next() % 4 : 0;
  for (int i = 0; i < bytes; i++)
    at[i] = shape == 1 ? (i % 4 ? 0 : next() % 9) : shape == 2 ? 0x807fff00 >> (next() & 24) : next();
}

static NOINLINE void check_bytes(const volatile void *data, int bytes) {
  for (int i = 0; i < bytes; i++)
    check(((const volatile u8 *)data)[i]);
}

static NOINLINE void report(void) {
  for (int shift = 28; shift >= 0; shift -= 4)
    putchar("0123456789abcdef"[checksum >> shift & 15]);
  putchar('\n');
}

// Prints one checksum a line, without the library.
#include <stdint.h>

int putchar(int);

static uint32_t checksum;

__attribute__((noinline)) static void mix(uint64_t value) {
    checksum = (checksum * 31 + (uint32_t)value) * 0x9e3779b1u + (uint32_t)(value >> 32);
}

static inline void mix_double(double value) {
    union { double value; uint64_t bits; } both = {value};
    mix(value == value ? both.bits : 1);
}

__attribute__((noinline)) static void show(void) {
    for (int shift = 28; shift >= 0; shift -= 4)
        putchar("0123456789abcdef"[checksum >> shift & 15]);
    putchar('\n');
    checksum = 0;
}

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))
#define APART __attribute__((noinline))

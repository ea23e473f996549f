// Seeded input and checksums for the DSP programs, which print the same on every target.
#pragma once
#include <stdint.h>

#define NOINLINE __attribute__((noinline))

int putchar(int);

static volatile uint32_t seed = 12345;
static uint32_t checksum = 2166136261u;

// A value that the compiler cannot know.
static inline int at_run_time(int value) {
  volatile int hidden = value;
  return hidden;
}

// From 0 to 65535.
static inline int random16(void) {
  uint32_t next = seed * 1664525u + 1013904223u;
  seed = next;
  return next >> 16;
}

static inline int random_sample(void) { return random16() - 32768; }

// From -1 to 1.
static inline float random_float(void) { return random_sample() * (1.0f / 32768); }

static inline void check(uint32_t value) { checksum = (checksum ^ value ^ checksum >> 15) * 16777619u; }

static inline void check_float(float value) {
  uint32_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  check(bits);
}

static inline void check_double(double value) {
  uint32_t bits[2];
  __builtin_memcpy(bits, &value, sizeof bits);
  check(bits[0]);
  check(bits[1]);
}

static inline void print_checksum(void) {
  for (int shift = 28; shift >= 0; shift -= 4)
    putchar("0123456789abcdef"[checksum >> shift & 15]);
  putchar('\n');
}

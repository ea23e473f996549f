// Seeded inputs and checksums for the loop benchmarks.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Stands for a function in another file: its callers' arguments are unknown to it.
#define NOINLINE __attribute__((noinline))
#define NEW(type, count) ((type *)allocate(count, sizeof(type)))

static inline void *allocate(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory)
    abort();
  return memory;
}

static inline uint32_t random_bits(void) {
  static uint64_t state = 2027;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(state >> 32);
}

static inline int random_below(int limit) { return (int)((uint64_t)random_bits() * limit >> 32); }

static inline double random_unit(void) { return random_bits() / 4294967296.0; }

static inline int *random_permutation(int count) {
  int *order = NEW(int, count);
  for (int i = 0; i < count; i++) {
    int other = random_below(i + 1);
    order[i] = order[other];
    order[other] = i;
  }
  return order;
}

static inline void print_checksum(const void *data, size_t bytes) {
  uint64_t hash = 0;
  for (size_t at = 0; at + 4 <= bytes; at += 4) {
    uint32_t word;
    memcpy(&word, (const char *)data + at, 4);
    hash = (hash ^ word) * 0x100000001b3u + 1;
  }
  printf("%016llx\n", (unsigned long long)hash);
}

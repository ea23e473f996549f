// What the cases of speculative loops share.
#define _GNU_SOURCE 1
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define N 20000

// The function of a loop under test, which the profile must know by this name.
#ifdef __cplusplus
#define KERNEL extern "C" __attribute__((noinline))
#else
#define KERNEL __attribute__((noinline))
#endif

// For the loops that only prepare or check.
#define PLAIN _Pragma("takt sequential")

static inline uint64_t mix(uint64_t x) { return (x ^ x >> 29) * 0x9e3779b97f4a7c15u + 1; }
static inline uint64_t mix4(uint64_t x) { return mix(mix(mix(mix(x)))); }

// Enough work for an iteration, with no loop of its own.
static inline uint64_t churn(uint64_t x) { return mix4(mix4(mix4(mix4(x)))); }

static inline void show(const char *name, const void *start, size_t size) {
  uint64_t sum = 0;
  PLAIN for (size_t i = 0; i < size; i++) sum = mix(sum + ((const unsigned char *)start)[i]);
  printf("%s %016llx\n", name, (unsigned long long)sum);
  fflush(stdout);
}

#define SHOW(object) show(#object, &(object), sizeof(object))

// Memory whose last byte is followed by a page that faults.
static inline void *before_guard(size_t size) {
  size_t page = sysconf(_SC_PAGESIZE), whole = (size + page - 1) / page * page;
  char *start = (char *)mmap(0, whole + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start + whole, page, PROT_NONE);
  return start + whole - size;
}

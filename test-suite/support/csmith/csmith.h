/* What a csmith program needs on AVR. Its checksum ends up in a variable. */

#include <limits.h>
#include <stdint.h>

#define STATIC static
#define FUNC_NAME(name) (safe_##name)
#define UNDEFINED(value) (value)
#define LOG_INDEX
#define LOG_EXEC
#include <float.h>
#include <math.h>
#include <safe_math.h>

volatile uint32_t checksum;
static uint32_t crc32_context;

__attribute__((noinline)) static void mix(uint32_t word) { crc32_context = crc32_context * 31 + (word ^ crc32_context >> 16); }

#define transparent_crc(value, name, prints) \
  do { \
    uint64_t whole = (value); \
    mix(whole); \
    mix(whole >> 32); \
  } while (0)

#define crc32_gentab()
#define platform_main_begin()
#define platform_main_end(sum, prints) (checksum = (sum))
#define printf(...)

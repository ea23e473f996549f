/* Stands in for <takt.h> in the ordinary build that single-path code is compared with. */

#ifndef TAKT_H
#define TAKT_H

/* The function must stay a function, so that it can be measured. */
#ifdef __clang__
#define TAKT_SINGLE_PATH __attribute__((noinline, used))
#else
#define TAKT_SINGLE_PATH __attribute__((noinline, noclone, used))
#endif

/* The random programs use these, which GCC has only since version 14. */
#if !defined(__clang__) && __GNUC__ < 14
#define TAKT_FOR_SIZE(count, x) (sizeof(x) > sizeof(long) ? count##ll(x) : count##l(x))
#define __builtin_popcountg(x) TAKT_FOR_SIZE(__builtin_popcount, x)
#define __builtin_ctzg(x) TAKT_FOR_SIZE(__builtin_ctz, x)
#define __builtin_clzg(x) \
  (TAKT_FOR_SIZE(__builtin_clz, x) - (sizeof(x) < sizeof(long) ? 8 * (int)(sizeof(long) - sizeof(x)) : 0))
#endif

#define TAKT_CONSTANT_TIME TAKT_SINGLE_PATH
#define TAKT_DEADLINE(cycles) TAKT_SINGLE_PATH

#define takt_public(x) (x)

/* The simulator knows a timed function by its section. */
#define TAKT_TIMED __attribute__((noinline, section(".takt_timed")))
#define TAKT_TIMED_UNMASKED __attribute__((noinline, section(".takt_unmasked")))

/* With TAKT_REPORTS, each mark tells the simulator what it promises: src/timed/observe.rs. */
#ifdef TAKT_REPORTS
__attribute__((weak)) volatile unsigned long long takt_numbers[2];
__attribute__((weak)) volatile char takt_mark;
__attribute__((weak, noinline)) void takt_report(char mark, unsigned long long a, unsigned long long b) {
  takt_numbers[0] = a;
  takt_numbers[1] = b;
  takt_mark = mark;
}
#else
#define takt_report(mark, a, b) ((void)(a), (void)(b))
#endif

#define takt_after(cycles) takt_after_ratio(cycles, 1)
#define takt_after_ratio(cycles, over) takt_report('r', cycles, over)
#define takt_within(min, max) takt_report('w', min, max)
#define takt_start() takt_report('s', 0, 0)
#define takt_latency(cycles) takt_report('l', cycles, 0)
#define TAKT_NS(ns) ((unsigned long)(((unsigned long long)(F_CPU) * (ns) + 500000000) / 1000000000))
#define takt_after_ns(ns) takt_after_ratio((unsigned long long)(F_CPU) * (ns), 1000000000)

/* One thread after another. The assembly keeps those after one that never returns in the program. */
#define TAKT_INTEGRATE(...) \
  do { \
    void (*const takt_threads[])(void) = {__VA_ARGS__}; \
    takt_report('(', 0, 0); \
    for (unsigned takt_i = 0; takt_i < sizeof takt_threads / sizeof *takt_threads; takt_i++) { \
      unsigned char takt_runs = 1; \
      __asm__ volatile("" : "+r"(takt_runs)); \
      if (takt_runs) \
        takt_threads[takt_i](); \
    } \
    takt_report(')', 0, 0); \
  } while (0)

#define TAKT_QUEUE(type, size) \
  struct { \
    type items[size]; \
    volatile unsigned char in, out; \
  }
#define TAKT_SIZE(queue) (sizeof (queue).items / sizeof *(queue).items)
#define takt_queue_count(queue) ((unsigned char)((queue).in - (queue).out))
#define takt_queue_put(queue, item) \
  (takt_queue_count(queue) != TAKT_SIZE(queue) && \
   ((queue).items[(queue).in % TAKT_SIZE(queue)] = (item), (queue).in++, 1))
#define takt_queue_get(queue, into) \
  (takt_queue_count(queue) && (*(into) = (queue).items[(queue).out % TAKT_SIZE(queue)], (queue).out++, 1))

#endif

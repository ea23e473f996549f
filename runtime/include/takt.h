/* Takt's annotations for C and C++.
   SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception */

#ifndef TAKT_H
#define TAKT_H

/* Only the plugin knows this attribute. */
#ifdef __has_attribute
#if __has_attribute(__takt_single_path__)
#define TAKT_HAS_PLUGIN_
#endif
#endif

/* On a function: it and its callees execute the same instructions for every input. */
#if defined TAKT_HAS_PLUGIN_
#define TAKT_SINGLE_PATH __attribute__((__takt_single_path__))
#elif defined __GNUC__ || defined __clang__
#define TAKT_SINGLE_PATH \
  _Pragma("GCC error \"TAKT_SINGLE_PATH needs the Takt plugin: compile with takt-cc or takt-c++\"")
#else
#define TAKT_SINGLE_PATH TAKT_SINGLE_PATH_needs_the_Takt_plugin compile_with_takt_cc
#endif

/* On a function: it and its callees take the same time for every input. */
#if defined TAKT_HAS_PLUGIN_
#define TAKT_CONSTANT_TIME __attribute__((__takt_constant_time__))
#elif defined __GNUC__ || defined __clang__
#define TAKT_CONSTANT_TIME \
  _Pragma("GCC error \"TAKT_CONSTANT_TIME needs the Takt plugin: compile with takt-cc or takt-c++\"")
#else
#define TAKT_CONSTANT_TIME TAKT_CONSTANT_TIME_needs_the_Takt_plugin compile_with_takt_cc
#endif

/* On a function: the link fails unless it and its callees take at most this many cycles. */
#if defined TAKT_HAS_PLUGIN_
#define TAKT_DEADLINE(cycles) \
  __attribute__((__takt_deadline__, __annotate__("takt.deadline", __extension__(long long)(cycles))))
#elif defined __GNUC__ || defined __clang__
#define TAKT_DEADLINE(cycles) \
  _Pragma("GCC error \"TAKT_DEADLINE needs the Takt plugin: compile with takt-cc or takt-c++\"")
#else
#define TAKT_DEADLINE(cycles) TAKT_DEADLINE_needs_the_Takt_plugin compile_with_takt_cc
#endif

/* takt_public(x): the value of x, which control flow may depend on. x is an integer, an
   enumeration, a pointer or a floating-point number; it keeps its type and is evaluated once. */
#if !defined TAKT_HAS_PLUGIN_
#define takt_public(x) (x)
#elif defined __cplusplus
extern "C++" {
template <typename T>
__attribute__((__always_inline__, __nodebug__)) inline
#if __cplusplus >= 201103L
constexpr
#endif
T takt_public_(__attribute__((__annotate__("takt.public"))) T takt_value_) {
  return takt_value_;
}
}
#define takt_public(x) ::takt_public_(x)
#else
/* The comma makes a bit-field an ordinary value. */
#define takt_public(x) \
  __extension__({ \
    __attribute__((__annotate__("takt.public"))) __auto_type takt_value_ = ((void)0, (x)); \
    takt_value_; \
  })
#endif

/* On a function: it, or a function that it calls, holds timed accesses. Interrupts are off from the
   first to the last; TAKT_TIMED_UNMASKED leaves them as they are. */
#if defined TAKT_HAS_PLUGIN_
#define TAKT_TIMED __attribute__((__annotate__("takt.timed")))
#define TAKT_TIMED_UNMASKED __attribute__((__annotate__("takt.timed-unmasked")))
#define TAKT_MARK_(call) call
#else
#if defined __GNUC__ || defined __clang__
#define TAKT_TIMED _Pragma("GCC error \"timed code needs the Takt plugin: compile with takt-cc or takt-c++\"")
#else
#define TAKT_TIMED timed_code_needs_the_Takt_plugin compile_with_takt_cc
#endif
#define TAKT_TIMED_UNMASKED TAKT_TIMED
#define TAKT_MARK_(call) TAKT_TIMED
#endif

/* The shift refuses a floating-point number, whose fraction would be lost. */
#define TAKT_GAP_(min, slack, over) TAKT_MARK_(__takt_gap((min) >> 0, (slack) >> 0, (over) >> 0))

/* The volatile access of the next statement completes `cycles` after the last timed one did. */
#define takt_after(cycles) TAKT_GAP_(cycles, 0, 1)
/* The same, with a window whose ends are constants. */
#define takt_within(min, max) TAKT_GAP_(min, (long long)(max) - (long long)(min), 1)
/* The same for a fraction of constants, as in takt_after_ratio(F_CPU, 115200). Gaps are rounded up or
   down so that their sum does not drift. */
#define takt_after_ratio(cycles, over) TAKT_GAP_(cycles, 0, over)
/* The access of the next statement may come at any time, and is the origin of the next gap. */
#define takt_start() TAKT_MARK_(__takt_start())

/* The whole number of cycles nearest to a time, at the clock F_CPU. */
#define TAKT_NS(ns) ((unsigned long)(((unsigned long long)(F_CPU) * (ns) + 500000000) / 1000000000))
/* takt_after for a time, without rounding. */
#define takt_after_ns(ns) takt_after_ratio((unsigned long long)(F_CPU) * (ns), 1000000000)

/* Runs `void f(void)` threads until all have returned: the first one is timed, and the others get its
   idle cycles. Interrupts are off meanwhile. */
#define TAKT_INTEGRATE(...) TAKT_MARK_(__takt_integrate(__VA_ARGS__))
/* In a loop of an integrated thread: it comes round again in at most this many cycles. */
#define takt_latency(cycles) \
  do { \
    enum { takt_latency_is_constant_ = (cycles) > 0 }; \
    TAKT_MARK_(__takt_latency(cycles)); \
  } while (0)

/* The type of a queue from one thread to another. `size` is a power of two, at most 128. */
#define TAKT_QUEUE(type, size) \
  struct { \
    type takt_items_[(size) <= 128 && ((size) & ((size) - 1)) == 0 ? (size) : -1]; \
    volatile unsigned char takt_in_, takt_out_; \
  }
#define TAKT_SIZE_(queue) (sizeof (queue).takt_items_ / sizeof *(queue).takt_items_)
#define TAKT_ORDER_() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#define takt_queue_count(queue) ((unsigned char)((queue).takt_in_ - (queue).takt_out_))
/* Adds `item`, unless the queue is full. Says whether it did. */
#define takt_queue_put(queue, item) \
  __extension__({ \
    unsigned char takt_end_ = (queue).takt_in_; \
    int takt_fits_ = (unsigned char)(takt_end_ - (queue).takt_out_) != TAKT_SIZE_(queue); \
    if (takt_fits_) { \
      TAKT_ORDER_(); \
      (queue).takt_items_[takt_end_ % TAKT_SIZE_(queue)] = (item); \
      TAKT_ORDER_(); \
      (queue).takt_in_ = (unsigned char)(takt_end_ + 1); \
    } \
    takt_fits_; \
  })
/* Moves the oldest item to `*into`, unless the queue is empty. Says whether it did. */
#define takt_queue_get(queue, into) \
  __extension__({ \
    unsigned char takt_first_ = (queue).takt_out_; \
    int takt_has_ = takt_first_ != (queue).takt_in_; \
    if (takt_has_) { \
      TAKT_ORDER_(); \
      *(into) = (queue).takt_items_[takt_first_ % TAKT_SIZE_(queue)]; \
      TAKT_ORDER_(); \
      (queue).takt_out_ = (unsigned char)(takt_first_ + 1); \
    } \
    takt_has_; \
  })

#ifdef __cplusplus
extern "C" {
#endif

/* Only the plugin knows these. */
void __takt_gap(long long cycles, long long slack, long long over);
void __takt_start(void);
void __takt_latency(unsigned long cycles);
#ifdef __cplusplus
/* A lambda converts only to a parameter that has a type. */
typedef void (*__takt_thread)(void);
void __takt_integrate(__takt_thread, __takt_thread = 0, __takt_thread = 0, __takt_thread = 0, __takt_thread = 0, ...);
#else
void __takt_integrate(void (*primary)(void), ...);
#endif

/* Define this to build with -ftakt-check-bounds. It is called when the loop or recursion at that
   line goes beyond its stated bound; when it returns, the program goes on. */
void takt_bound_exceeded(const char *file, unsigned line);

#ifdef __cplusplus
}
#endif

#endif

// Two fixed registers count a timer's interrupts and two hold a pattern, under code that could use
// them all. `main` gives the first line that fails.
//
// RUN: passes() { takt-test measure atmega328p a.out | grep -x result=0; }; \
// RUN: flags='-mmcu=atmega328p -ffixed-r2 -ffixed-3 -ffixed-r7 -ffixed-r17'; \
// RUN: for more in -O0 -O1 -Os -O3 '-Os -flto'; do takt-cc $flags $more %s; passes; done; \
// RUN: takt-cc $flags -Os -flto -c %s -o a.o; takt-cc -mmcu=atmega328p a.o; passes; \
// RUN: takt-cc -mmcu=atmega328p -Os -flto -c %s -o a.o; takt-cc $flags a.o; passes; \
// RUN: clang --target=avr -mmcu=atmega328p -O2 -fpass-plugin=%plugin -I%include \
// RUN:   -mllvm -takt-fixed=r2,r3,r7,r17 %s; passes
//
// Without the flags they are lost.
// RUN: takt-cc -mmcu=atmega328p -Os %s; takt-test measure atmega328p a.out | not grep -x result=0

#include <avr/interrupt.h>
#include <takt.h>

#define CHECK(condition)                                                                           \
  if (!(condition))                                                                                \
  return __LINE__

static volatile uint16_t ticks;
static volatile uint32_t seed = 0x12345678, sink;

__attribute__((noinline)) static void tick(void) { ticks++; }

ISR(TIMER0_OVF_vect) {
  asm volatile("sec\n adc r2, r1\n adc r3, r1" ::: "r2", "r3");
  tick();
}

#define MIX(rounds)                                                                                \
  uint32_t a = x, b = ~x, c = x << 8, d = x >> 8, e = x + 5, f = x ^ 77, g = 1;                    \
  for (uint8_t i = 0; i < rounds; i++) {                                                           \
    a += b ^ g, b += c ^ a, c -= d | b, d ^= e + c, e += f & d, f ^= g - e;                        \
    if (f & 1)                                                                                     \
      g += a / (b | 1);                                                                            \
  }                                                                                                \
  x = a ^ b ^ c ^ d ^ e ^ f ^ g

__attribute__((noinline)) static uint32_t ordinary(uint32_t x) { return ({ MIX(20); }); }
TAKT_SINGLE_PATH uint32_t single_path(uint32_t x) { return ({ MIX(20); }); }
TAKT_CONSTANT_TIME uint32_t constant_time(uint32_t x) { return ({ MIX(20); }); }

TAKT_TIMED uint32_t timed(uint32_t x) {
  takt_start();
  PORTB = 1;
  MIX(20);
  sink = x;
  takt_after(60000);
  PORTB = 0;
  return x;
}

int main(void) {
  asm volatile("clr r2\n clr r3\n ldi r17, 0x5a\n mov r7, r17");
  TCCR0B = 1 << CS00;
  TIMSK0 = 1 << TOIE0;
  sei();
  uint32_t expected = ordinary(seed);
  CHECK(single_path(seed) == expected);
  CHECK(constant_time(seed) == expected);
  CHECK(timed(seed) == expected);
  cli();

  uint16_t count, pattern;
  asm volatile("movw %0, r2\n mov %A1, r7\n mov %B1, r17" : "=&r"(count), "=&r"(pattern));
  CHECK(ticks > 50);
  CHECK(count == ticks);
  CHECK(pattern == 0x5a5a);
  return 0;
}

// A secondary gives way in a wait though it has a frame, or is deep in recursion. Only one may.
//
// TIMED: atmega328p -O0 -Os runs=2
// TIMED: atmega2560 -O2 -DRECURSE runs=2
// REJECT: atmega328p -Os -DRECURSE -DTWICE

#include <avr/io.h>
#include <takt.h>
#include <util/atomic.h>

struct point {
  int32_t x, y;
  uint8_t tags[5];
};

struct point in_points[4], middle;
volatile uint16_t count;
static TAKT_QUEUE(struct point, 4) queue;

static void transmit(void) {
  for (uint8_t i = 0; i < 80; i++) {
    takt_after(139);
    PORTB = i;
  }
}

static void produce(void) {
  for (uint8_t i = 0; i < 4; i++) {
    while (!takt_queue_put(queue, in_points[i])) {
    }
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { count += i; }
  }
}

#ifdef RECURSE
static uint8_t parse(uint8_t depth) {
  struct point next;
  while (!takt_queue_get(queue, &next)) {} // ERROR: secondaries share one stack
  return depth ? parse(depth - 1) / 3 + next.tags[0] : 0;
}

static void consume(void) { middle.x = parse(3); }
#else
__attribute__((noinline)) struct point between(struct point a, struct point b) {
  a.x = a.x / 2 + b.x / 2;
  a.tags[b.tags[0] % 5]++;
  return a;
}

static void consume(void) {
  struct point mean = {0}, next;
  for (uint8_t i = 0; i < 4; i++) {
    while (!takt_queue_get(queue, &next)) {
    }
    mean = between(mean, next);
  }
  middle = mean;
}
#endif

int main(void) {
#ifdef TWICE
  TAKT_INTEGRATE(transmit, produce, consume, consume);
#else
  TAKT_INTEGRATE(transmit, produce, consume);
#endif
  return 0;
}

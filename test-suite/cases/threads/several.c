// Three secondaries take turns: one polls a queue, one fills it, and one passes arguments on the stack.
//
// TIMED: atmega328p atmega2560 -Os -O2 runs=3

#include <avr/io.h>
#include <takt.h>

uint8_t in_text[6], in_data[8];
uint32_t in_words[6], mixed;
uint16_t sum;
static TAKT_QUEUE(uint8_t, 8) queue;

static void transmit(void) {
  for (uint8_t i = 0; i < sizeof in_text; i++)
    for (uint16_t frame = in_text[i] << 1 | 0x200; frame; frame >>= 1) {
      takt_after(100);
      PORTB = frame & 1;
    }
}

static void produce(void) {
  for (uint8_t i = 0; i < sizeof in_data; i++)
    while (!takt_queue_put(queue, in_data[i])) {
    }
}

static void consume(void) {
  for (uint8_t i = 0, byte; i < sizeof in_data; i++) {
    while (!takt_queue_get(queue, &byte)) {
    }
    sum = sum * 3 + byte;
  }
}

__attribute__((noinline)) uint32_t mix(uint32_t a, uint32_t b, uint32_t c, uint32_t d, uint32_t e, uint32_t f) {
  return (a ^ b) + (c ^ d) + (e > f ? e : ~f);
}

static void call(void) { mixed = mix(in_words[0], in_words[1], in_words[2], in_words[3], in_words[4], in_words[5]); }

int main(void) {
  TAKT_INTEGRATE(transmit, produce, consume, call);
  return 0;
}

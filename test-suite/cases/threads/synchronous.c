// Two finite functions whose gaps are all too short for a call. One after the other, they take 334,
// 1,273 and 1,594 cycles.
//
// TIMED: atmega328p -Os -DSTRAIGHT runs=6 most-cycles=280
// TIMED: atmega328p -Os -DLOOPS runs=6 most-cycles=1100
// TIMED: atmega328p -Os -DNEST runs=6 most-cycles=1420
// TIMED: atmega2560 attiny85 -O2 -DNEST runs=6
// TIMED: atmega328p -O0 -DSTRAIGHT runs=6

#include <avr/io.h>
#include <takt.h>

uint8_t in_pixels[64], in_samples[48];
uint8_t peak, count;

#ifdef STRAIGHT
#define PULSE(at) takt_after(7); PORTB = in_pixels[at]; takt_after(5); PORTB = 0;
#define FOUR(at) PULSE(at) PULSE(at + 1) PULSE(at + 2) PULSE(at + 3)
static void draw(void) { FOUR(0) FOUR(4) FOUR(8) FOUR(12) }
enum { SAMPLES = 8 };
#elif defined LOOPS
static void draw(void) {
  const uint8_t *pixel = in_pixels;
  do {
    takt_after(12);
    PORTB = *pixel++;
  } while (pixel != in_pixels + 64);
}
enum { SAMPLES = 32 };
#else
static void draw(void) {
  const uint8_t *pixel = in_pixels;
  for (uint8_t line = 8; line; line--) {
    takt_after(10);
    PORTB = 0;
    for (uint8_t left = 8; left; left--) {
      takt_after(12);
      PORTB = *pixel++;
    }
  }
}
enum { SAMPLES = 48 };
#endif

static void scan(void) {
  uint8_t highest = 0, rises = 0;
  for (uint8_t i = 0; i < SAMPLES; i++)
    if (in_samples[i] > highest) {
      highest = in_samples[i];
      rises++;
    }
  peak = highest;
  count = rises;
}

int main(void) {
  TAKT_INTEGRATE(draw, scan);
  return 0;
}

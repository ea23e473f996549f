// Four biquad sections in cascade, in direct form I with Q14 coefficients.
#include "common.h"

#define SAMPLES 256
#define SECTIONS 4

typedef struct {
  int16_t b0, b1, b2, a1, a2;
  int16_t x1, x2, y1, y2;
} Biquad;

Biquad sections[SECTIONS] = {
    {1014, 2028, 1014, -17180, 4852},
    {1277, 2554, 1277, -21642, 10367},
    {12000, -9000, 7000, -11000, 6000},
    {15000, -21000, 13000, -20000, 12000},
};
int16_t input[SAMPLES], output[SAMPLES];

static void filter(Biquad *cascade, const int16_t *in, int16_t *out, int samples) {
  for (int n = 0; n < samples; n++) {
    int x = in[n];
    for (int i = 0; i < SECTIONS; i++) {
      Biquad *s = &cascade[i];
      int y = (s->b0 * x + s->b1 * s->x1 + s->b2 * s->x2 - s->a1 * s->y1 - s->a2 * s->y2) >> 14;
      s->x2 = s->x1;
      s->x1 = x;
      s->y2 = s->y1;
      s->y1 = y;
      x = y;
    }
    out[n] = x;
  }
}

int main(void) {
  for (int i = 0; i < SAMPLES; i++)
    input[i] = random_sample() / 4;
  for (int round = 0; round < 40; round++) {
    filter(sections, input, output, at_run_time(SAMPLES));
    check(output[round]);
  }
  for (int i = 0; i < SAMPLES; i++)
    check(output[i]);
  print_checksum();
}

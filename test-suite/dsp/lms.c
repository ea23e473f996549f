// An echo canceller: a Q15 filter that adapts by least mean squares.
#include "common.h"

#define SAMPLES 200
#define TAPS 32

int16_t far_end[SAMPLES + TAPS], near_end[SAMPLES], residue[SAMPLES], weights[TAPS];

static int cancel(const int16_t *history, int16_t *w, int desired) {
  int32_t estimate = 0;
  for (int k = 0; k < TAPS; k++)
    estimate += w[k] * history[k];
  int error = desired - (estimate >> 15);
  for (int k = 0; k < TAPS; k++)
    w[k] += (error * history[k] + (1 << 13)) >> 14;
  return error;
}

int main(void) {
  for (int i = 0; i < SAMPLES + TAPS; i++)
    far_end[i] = random_sample() / 8;
  for (int i = 0; i < SAMPLES; i++)
    near_end[i] = far_end[i + 20] / 2 - far_end[i + 7] / 4 + random_sample() / 512;
  for (int round = 0; round < 10; round++) {
    for (int n = 0; n < SAMPLES; n++)
      residue[n] = cancel(far_end + n, weights, near_end[n]);
    check(residue[round]);
  }
  for (int i = 0; i < SAMPLES; i++)
    check(residue[i]);
  for (int k = 0; k < TAPS; k++)
    check(weights[k]);
  print_checksum();
}

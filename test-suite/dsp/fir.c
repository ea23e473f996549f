// A Q15 FIR filter whose length is known only at run time.
#include "common.h"

#define SAMPLES 256
#define TAPS 48

int16_t input[SAMPLES + TAPS], output[SAMPLES], taps[TAPS];

NOINLINE void fir(const int16_t *x, const int16_t *h, int16_t *y, int samples, int length) {
  for (int n = 0; n < samples; n++) {
    int32_t sum = 0;
    for (int k = 0; k < length; k++)
      sum += x[n + k] * h[k];
    y[n] = sum >> 15;
  }
}

int main(void) {
  for (int i = 0; i < SAMPLES + TAPS; i++)
    input[i] = random_sample();
  for (int i = 0; i < TAPS; i++)
    taps[i] = random_sample() / 32;
  for (int round = 0; round < 10; round++) {
    fir(input, taps, output, at_run_time(SAMPLES), at_run_time(TAPS));
    check(output[round]);
    taps[round] = random_sample() / 32;
  }
  for (int i = 0; i < SAMPLES; i++)
    check(output[i]);
  print_checksum();
}

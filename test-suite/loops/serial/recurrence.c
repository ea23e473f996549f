// A recurrence through memory: a feedback filter, whose output buffer is also its history.
// No OpenMP loop is correct.
#include "../common.h"

enum { SAMPLES = 100000, TAPS = 12, BLOCKS = 600 };

NOINLINE void filter(int count, const float *in, const float *taps, const float *history,
                     float *out) {
  for (int i = 0; i < count; i++) {
    float sum = in[i];
    for (int k = 0; k < TAPS; k++)
      sum += taps[k] * history[i + k];
    out[i] = sum;
  }
}

int main(void) {
  float *in = NEW(float, SAMPLES), *taps = NEW(float, TAPS), *out = NEW(float, TAPS + SAMPLES);
  for (int i = 0; i < SAMPLES; i++)
    in[i] = (float)random_unit();
  for (int k = 0; k < TAPS; k++)
    taps[k] = (float)(random_unit() / TAPS);
  for (int block = 0; block < BLOCKS; block++) {
    filter(SAMPLES, in, taps, out, out + TAPS);
    memcpy(out, out + SAMPLES, TAPS * sizeof *out);
  }
  print_checksum(out, SAMPLES * sizeof *out);
}

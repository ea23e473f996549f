// Pointers that may alias, with a light streaming body: mixes a track into a bus, with soft clipping.
#include "../common.h"
#include <math.h>

enum { SAMPLES = 200000, TRACKS = 4, PASSES = 7500 };

NOINLINE void mix(float *out, const float *bus, const float *track, const float *gain, int count) {
#ifdef _OPENMP
#pragma omp parallel for
#endif
  for (int i = 0; i < count; i++) {
    float sample = bus[i] + *gain * track[i];
    out[i] = sample / (1 + fabsf(sample));
  }
}

int main(void) {
  float *tracks = NEW(float, TRACKS * SAMPLES), *gain = NEW(float, 1);
  float *front = NEW(float, SAMPLES), *back = NEW(float, SAMPLES);
  for (int i = 0; i < TRACKS * SAMPLES; i++)
    tracks[i] = (float)(random_unit() - 0.5);
  for (int pass = 0; pass < PASSES; pass++) {
    *gain = (float)random_unit();
    mix(back, front, tracks + pass % TRACKS * SAMPLES, gain, SAMPLES);
    float *mixed = back;
    back = front;
    front = mixed;
  }
  print_checksum(front, SAMPLES * sizeof *front);
}

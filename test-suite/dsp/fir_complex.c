// A complex FIR filter of 8 float taps, as in a channel equaliser.
#include "common.h"

#define SAMPLES 200
#define TAPS 8

float in_re[SAMPLES + TAPS], in_im[SAMPLES + TAPS];
float tap_re[TAPS], tap_im[TAPS];
float out_re[SAMPLES], out_im[SAMPLES];

static void equalise(void) {
  for (int n = 0; n < SAMPLES; n++) {
    float re = 0, im = 0;
    for (int k = 0; k < TAPS; k++) {
      re += in_re[n + k] * tap_re[k] - in_im[n + k] * tap_im[k];
      im += in_re[n + k] * tap_im[k] + in_im[n + k] * tap_re[k];
    }
    out_re[n] = re;
    out_im[n] = im;
  }
}

int main(void) {
  for (int i = 0; i < SAMPLES + TAPS; i++) {
    in_re[i] = random_float();
    in_im[i] = random_float();
  }
  for (int k = 0; k < TAPS; k++) {
    tap_re[k] = random_float();
    tap_im[k] = random_float();
  }
  for (int round = 0; round < 32; round++) {
    equalise();
    check_float(out_re[round] + out_im[round]);
    tap_re[round % TAPS] = random_float();
  }
  for (int i = 0; i < SAMPLES; i++) {
    check_float(out_re[i]);
    check_float(out_im[i]);
  }
  print_checksum();
}

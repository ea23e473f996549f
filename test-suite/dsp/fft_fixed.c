// A radix-4 FFT of 256 Q15 samples, by decimation in frequency. The result is in digit-reversed order.
#include "common.h"

#define N 256

int16_t source[2 * N], data[2 * N], cosines[N], sines[N];

static inline void rotate(int16_t *out, int re, int im, int angle) {
  int c = cosines[angle], s = sines[angle];
  out[0] = (re * c + im * s) >> 15;
  out[1] = (im * c - re * s) >> 15;
}

static void fft(void) {
  for (int span = N, step = 1; span > 1; span /= 4, step *= 4) {
    int quarter = span / 4;
    for (int j = 0; j < quarter; j++) {
      for (int i = j; i < N; i += span) {
        int16_t *a = data + 2 * i, *b = a + 2 * quarter, *c = b + 2 * quarter, *d = c + 2 * quarter;
        int sum_re = a[0] + c[0], sum_im = a[1] + c[1];
        int diff_re = a[0] - c[0], diff_im = a[1] - c[1];
        int odd_re = b[0] + d[0], odd_im = b[1] + d[1];
        int turn_re = b[1] - d[1], turn_im = d[0] - b[0];
        a[0] = (sum_re + odd_re) >> 2;
        a[1] = (sum_im + odd_im) >> 2;
        rotate(b, (diff_re + turn_re) >> 2, (diff_im + turn_im) >> 2, j * step);
        rotate(c, (sum_re - odd_re) >> 2, (sum_im - odd_im) >> 2, 2 * j * step);
        rotate(d, (diff_re - turn_re) >> 2, (diff_im - turn_im) >> 2, 3 * j * step);
      }
    }
  }
}

int main(void) {
  const double cosine = 0.9996988186962042, sine = 0.024541228522912288;
  double re = 32767, im = 0;
  for (int i = 0; i < N; i++) {
    cosines[i] = re;
    sines[i] = im;
    double next = re * cosine - im * sine;
    im = re * sine + im * cosine;
    re = next;
  }
  for (int i = 0; i < 2 * N; i++)
    source[i] = random_sample() / 2;
  for (int round = 0; round < 30; round++) {
    __builtin_memcpy(data, source, sizeof data);
    fft();
    check(data[round]);
    source[round] = random_sample() / 2;
  }
  for (int i = 0; i < 2 * N; i++)
    check(data[i]);
  print_checksum();
}

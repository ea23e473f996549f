// A radix-2 complex FFT of 256 floats, by decimation in time.
#include "common.h"

#define N 256

typedef struct {
  float re, im;
} Complex;

Complex signal[N], spectrum[N], twiddles[N / 2];
uint8_t reversed[N];

NOINLINE void fft(const Complex *in, Complex *x, const Complex *w, int n) {
  for (int i = 0; i < n; i++)
    x[i] = in[reversed[i]];
  for (int half = 1; half < n; half *= 2) {
    int stride = n / (2 * half);
    for (int start = 0; start < n; start += 2 * half) {
      for (int k = 0; k < half; k++) {
        Complex a = x[start + k], b = x[start + k + half], t = w[k * stride];
        float re = b.re * t.re - b.im * t.im;
        float im = b.re * t.im + b.im * t.re;
        x[start + k] = (Complex){a.re + re, a.im + im};
        x[start + k + half] = (Complex){a.re - re, a.im - im};
      }
    }
  }
}

int main(void) {
  const double cosine = 0.9996988186962042, sine = -0.024541228522912288;
  double re = 1, im = 0;
  for (int i = 0; i < N / 2; i++) {
    twiddles[i] = (Complex){re, im};
    double next = re * cosine - im * sine;
    im = re * sine + im * cosine;
    re = next;
  }
  for (int i = 0; i < N; i++) {
    reversed[i] = reversed[i / 2] / 2 + i % 2 * (N / 2);
    signal[i].re = random_float();
    signal[i].im = random_float();
  }
  for (int round = 0; round < 20; round++) {
    fft(signal, spectrum, twiddles, at_run_time(N));
    check_float(spectrum[round].im);
    signal[round].re = random_float();
  }
  for (int i = 0; i < N; i++) {
    check_float(spectrum[i].re);
    check_float(spectrum[i].im);
  }
  print_checksum();
}

// The 8x8 forward DCT of Loeffler, Ligtenberg and Moschytz, in fixed point: rows, then columns.
#include "common.h"

#define BLOCKS 12
#define BITS 13
#define FIX(x) ((int)((x) * (1 << BITS) + 0.5))
#define ROUND(x, n) (((x) + (1 << ((n) - 1))) >> (n))

int16_t pixels[BLOCKS][64], coefficients[BLOCKS][64];

static inline __attribute__((always_inline)) void transform(const int16_t *in, int16_t *out, int step, int shift) {
  int s0 = in[0] + in[7 * step], d0 = in[0] - in[7 * step];
  int s1 = in[step] + in[6 * step], d1 = in[step] - in[6 * step];
  int s2 = in[2 * step] + in[5 * step], d2 = in[2 * step] - in[5 * step];
  int s3 = in[3 * step] + in[4 * step], d3 = in[3 * step] - in[4 * step];

  int a = s0 + s3, b = s1 + s2, c = s1 - s2, d = s0 - s3;
  int even = (c + d) * FIX(0.541196100);
  out[0] = ROUND((a + b) * (1 << BITS), shift);
  out[4 * step] = ROUND((a - b) * (1 << BITS), shift);
  out[2 * step] = ROUND(even + d * FIX(0.765366865), shift);
  out[6 * step] = ROUND(even - c * FIX(1.847759065), shift);

  int odd = (d0 + d1 + d2 + d3) * FIX(1.175875602);
  int p = (d3 + d0) * FIX(0.899976223), q = (d2 + d1) * FIX(2.562915447);
  int r = odd - (d3 + d1) * FIX(1.961570560), s = odd - (d2 + d0) * FIX(0.390180644);
  out[step] = ROUND(d0 * FIX(1.501321110) - p + s, shift);
  out[3 * step] = ROUND(d1 * FIX(3.072711026) - q + r, shift);
  out[5 * step] = ROUND(d2 * FIX(2.053119869) - q + s, shift);
  out[7 * step] = ROUND(d3 * FIX(0.298631336) - p + r, shift);
}

NOINLINE void dct(const int16_t *block, int16_t *result) {
  int16_t rows[64];
  for (int y = 0; y < 8; y++)
    transform(block + 8 * y, rows + 8 * y, 1, BITS - 2);
  for (int x = 0; x < 8; x++)
    transform(rows + x, result + x, 8, BITS + 2);
}

int main(void) {
  for (int b = 0; b < BLOCKS; b++)
    for (int i = 0; i < 64; i++)
      pixels[b][i] = random_sample() >> 8;
  for (int round = 0; round < 40; round++) {
    for (int b = 0; b < BLOCKS; b++)
      dct(pixels[b], coefficients[b]);
    check(coefficients[round % BLOCKS][round]);
    pixels[(round + 1) % BLOCKS][round] = random_sample() >> 8;
  }
  for (int b = 0; b < BLOCKS; b++)
    for (int i = 0; i < 64; i++)
      check(coefficients[b][i]);
  print_checksum();
}

// Converts YCbCr 4:2:2 to packed RGB, by BT.601.
#include "common.h"

#define PIXELS 640

uint8_t luma[PIXELS], blue[PIXELS / 2], red[PIXELS / 2], line[3 * PIXELS];

static uint8_t saturate(int value) { return value < 0 ? 0 : value > 255 ? 255 : value; }

NOINLINE void convert(const uint8_t *y, const uint8_t *cb, const uint8_t *cr, uint8_t *restrict rgb, int pixels) {
  for (int i = 0; i < pixels; i += 2) {
    int u = *cb++ - 128, v = *cr++ - 128;
    int r = 409 * v + 128, g = -100 * u - 208 * v + 128, b = 516 * u + 128;
    for (int j = 0; j < 2; j++) {
      int brightness = 298 * (*y++ - 16);
      *rgb++ = saturate((brightness + r) >> 8);
      *rgb++ = saturate((brightness + g) >> 8);
      *rgb++ = saturate((brightness + b) >> 8);
    }
  }
}

int main(void) {
  for (int i = 0; i < PIXELS; i++)
    luma[i] = random16() >> 8;
  for (int i = 0; i < PIXELS / 2; i++) {
    blue[i] = 64 + (random16() >> 9);
    red[i] = 64 + (random16() >> 9);
  }
  for (int round = 0; round < 36; round++) {
    convert(luma, blue, red, line, at_run_time(PIXELS));
    check(line[3 * round]);
    luma[round + 1] = random16() >> 8;
  }
  for (int i = 0; i < 3 * PIXELS; i++)
    check(line[i]);
  print_checksum();
}

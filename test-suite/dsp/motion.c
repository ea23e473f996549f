// Motion estimation: a full search for the least sum of absolute differences of a 16x16 block.
#include "common.h"

#define SIZE 40
#define RANGE 4

uint8_t previous[SIZE * SIZE], current[SIZE * SIZE];

static int difference(const uint8_t *a, const uint8_t *b, int stride) {
  int sum = 0;
  for (int y = 0; y < 16; y++) {
    for (int x = 0; x < 16; x++) {
      int d = a[x] - b[x];
      sum += d < 0 ? -d : d;
    }
    a += stride;
    b += stride;
  }
  return sum;
}

NOINLINE int search(const uint8_t *block, const uint8_t *reference, int stride, int range, int vector[2]) {
  int best = INT32_MAX;
  for (int dy = -range; dy <= range; dy++) {
    for (int dx = -range; dx <= range; dx++) {
      int cost = difference(block, reference + dy * stride + dx, stride);
      if (cost < best) {
        best = cost;
        vector[0] = dx;
        vector[1] = dy;
      }
    }
  }
  return best;
}

int main(void) {
  for (int i = 0; i < SIZE * SIZE; i++) {
    int noise = random16();
    previous[i] = noise >> 8;
    current[(i + 2 * SIZE + 3) % (SIZE * SIZE)] = noise >> 8 ^ (noise & 7);
  }
  for (int block = 0; block < 6; block++) {
    int corner = (RANGE + block / 2 * 8) * SIZE + RANGE + block % 2 * 16, vector[2];
    check(search(current + corner, previous + corner, at_run_time(SIZE), at_run_time(RANGE), vector));
    check(vector[0]);
    check(vector[1]);
  }
  print_checksum();
}

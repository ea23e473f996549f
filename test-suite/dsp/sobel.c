// Sobel's edge detector on an 8-bit image.
#include "common.h"

#define WIDTH 64
#define HEIGHT 24

uint8_t image[HEIGHT][WIDTH], edges[HEIGHT][WIDTH];

static int magnitude(int value) { return value < 0 ? -value : value; }

static void sobel(void) {
  for (int y = 1; y < HEIGHT - 1; y++) {
    for (int x = 1; x < WIDTH - 1; x++) {
      int across = image[y - 1][x + 1] + 2 * image[y][x + 1] + image[y + 1][x + 1] - image[y - 1][x - 1] -
                   2 * image[y][x - 1] - image[y + 1][x - 1];
      int down = image[y + 1][x - 1] + 2 * image[y + 1][x] + image[y + 1][x + 1] - image[y - 1][x - 1] -
                 2 * image[y - 1][x] - image[y - 1][x + 1];
      int strength = magnitude(across) + magnitude(down);
      edges[y][x] = strength > 255 ? 255 : strength;
    }
  }
}

int main(void) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++)
      image[y][x] = x + 4 * y + (random16() >> 10);
  for (int round = 0; round < 20; round++) {
    sobel();
    check(edges[round + 1][round + 1]);
    image[round + 2][round + 1] = random16() >> 8;
  }
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++)
      check(edges[y][x]);
  print_checksum();
}

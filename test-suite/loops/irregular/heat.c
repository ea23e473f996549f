// Pointers that may alias, in a stencil: heat flow through a plate of uneven conductivity.
#include "../common.h"

enum { WIDTH = 500, HEIGHT = 400, STEPS = 2400 };

NOINLINE void diffuse(int width, int height, const double *conductivity, const double *now,
                      double *next) {
#ifdef _OPENMP
#pragma omp parallel for
#endif
  for (int y = 1; y < height - 1; y++)
    for (int x = 1; x < width - 1; x++) {
      int at = y * width + x;
      double around = now[at - 1] + now[at + 1] + now[at - width] + now[at + width];
      next[at] = now[at] + conductivity[at] * (around - 4 * now[at]);
    }
}

int main(void) {
  double *conductivity = NEW(double, WIDTH * HEIGHT);
  double *now = NEW(double, WIDTH * HEIGHT), *next = NEW(double, WIDTH * HEIGHT);
  for (int at = 0; at < WIDTH * HEIGHT; at++) {
    conductivity[at] = 0.05 + 0.15 * random_unit();
    now[at] = next[at] = 100 * random_unit();
  }
  for (int step = 0; step < STEPS; step += 2) {
    diffuse(WIDTH, HEIGHT, conductivity, now, next);
    diffuse(WIDTH, HEIGHT, conductivity, next, now);
  }
  print_checksum(now, WIDTH * HEIGHT * sizeof *now);
}

// Histogram: the distances between all pairs of atoms in a periodic box.
#include "../common.h"
#include <math.h>

enum { ATOMS = 15000, BINS = 512 };

struct atom {
  double x, y, z;
};

static double nearest_image(double d) { return 0.5 - fabs(0.5 - fabs(d)); }

NOINLINE void count_pairs(int count, const struct atom *atoms, int bins, long *histogram) {
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic, 16) reduction(+ : histogram[ : bins])
#endif
  for (int i = 0; i < count; i++)
    for (int j = 0; j < i; j++) {
      double dx = nearest_image(atoms[i].x - atoms[j].x);
      double dy = nearest_image(atoms[i].y - atoms[j].y);
      double dz = nearest_image(atoms[i].z - atoms[j].z);
      histogram[(int)(sqrt(dx * dx + dy * dy + dz * dz) * bins)]++;
    }
}

int main(void) {
  struct atom *atoms = NEW(struct atom, ATOMS);
  for (int i = 0; i < ATOMS; i++) {
    atoms[i].x = random_unit();
    atoms[i].y = random_unit();
    atoms[i].z = random_unit();
  }
  long *histogram = NEW(long, BINS);
  count_pairs(ATOMS, atoms, BINS, histogram);
  print_checksum(histogram, BINS * sizeof *histogram);
}

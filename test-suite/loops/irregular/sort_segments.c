// Uneven work: sorts each segment of an array in place. Most are short, and a few are long.
#include "../common.h"

enum { SEGMENTS = 2500, LONGEST = 2000, BATCHES = 4 };

NOINLINE void sort_segments(int segments, const int *start, unsigned *values) {
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic, 8)
#endif
  for (int s = 0; s < segments; s++)
    for (int i = start[s] + 1; i < start[s + 1]; i++) {
      unsigned value = values[i];
      int at = i;
      for (; at > start[s] && values[at - 1] > value; at--)
        values[at] = values[at - 1];
      values[at] = value;
    }
}

int main(void) {
  int *start = NEW(int, SEGMENTS + 1);
  unsigned *values = NEW(unsigned, SEGMENTS * LONGEST);
  for (int batch = 0; batch < BATCHES; batch++) {
    for (int s = 0; s < SEGMENTS; s++) {
      double u = random_unit();
      start[s + 1] = start[s] + (int)(LONGEST * u * u * u * u * u * u);
    }
    for (int i = 0; i < start[SEGMENTS]; i++)
      values[i] = random_bits();
    sort_segments(SEGMENTS, start, values);
    print_checksum(values, start[SEGMENTS] * sizeof *values);
  }
}

// Sparse product: PageRank over a graph in compressed rows.
#include "../common.h"

enum { PAGES = 40000, MOST_LINKS = 64, STEPS = 300 };

struct matrix {
  int rows, *start, *column;
  float *weight;
};

NOINLINE void step(const struct matrix *links, const float *rank, float *next) {
#ifdef _OPENMP
#pragma omp parallel for
#endif
  for (int row = 0; row < links->rows; row++) {
    float sum = 0;
    for (int k = links->start[row]; k < links->start[row + 1]; k++)
      sum += links->weight[k] * rank[links->column[k]];
    next[row] = 0.15f + 0.85f * sum;
  }
}

int main(void) {
  struct matrix links = {PAGES, NEW(int, PAGES + 1), NEW(int, PAGES * MOST_LINKS),
                         NEW(float, PAGES * MOST_LINKS)};
  for (int row = 0, k = 0; row < PAGES; row++) {
    int count = 1 + random_below(MOST_LINKS);
    for (int link = 0; link < count; link++, k++) {
      links.column[k] = random_below(PAGES);
      links.weight[k] = (float)(2 * random_unit() / count);
    }
    links.start[row + 1] = k;
  }
  float *rank = NEW(float, PAGES), *next = NEW(float, PAGES);
  for (int i = 0; i < STEPS; i += 2) {
    step(&links, rank, next);
    step(&links, next, rank);
  }
  print_checksum(rank, PAGES * sizeof *rank);
}

// A spreadsheet whose cells each solve an equation that starts from another cell's value.
// No OpenMP loop is correct, since only the data says which cells are independent.
#pragma once

#include "../common.h"

#ifndef NEWTON_STEPS
#define NEWTON_STEPS 12
#endif

struct cell {
  int source;
  double constant, value;
};

// Newton's method for a cube root.
static inline double solve(double target) {
  double x = 1 + target / 3;
  for (int step = 0; step < NEWTON_STEPS; step++)
    x = (2 * x + target / (x * x)) / 3;
  return x;
}

NOINLINE void recalculate(struct cell *cells, int count) {
  for (int i = 0; i < count; i++)
    cells[i].value = solve(cells[i].constant + cells[cells[i].source].value);
}

// Cells from `from` up to `to` refer to themselves, or in a chain each to the one before.
static inline void fill(struct cell *cells, int from, int to, int chained) {
  for (int i = from; i < to; i++)
    cells[i] = (struct cell){chained && i > 0 ? i - 1 : i, 1 + 20 * random_unit(), 0};
}

static inline void print_total(const struct cell *cells, int count) {
  double total = 0;
  for (int i = 0; i < count; i++)
    total += cells[i].value;
  printf("%a\n", total);
}

// Regions inside regions: in one function, through a visible call, through a hidden one, and by recursion.
// SPECULATE: commits=nest,visible,hidden,row,recursive
#include "Inputs/work.h"

enum { ROWS = 40, COLUMNS = 500 };
uint64_t grid[ROWS][COLUMNS], out[N];

KERNEL void nest(int rows, int columns) {
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++)
      grid[y][x] = churn(grid[y - (y % 13 == 12)][x] + x + y);
}

KERNEL uint64_t row(uint64_t *cells, int count) {
  uint64_t sum = 0;
  for (int x = 0; x < count; x++)
    sum += cells[x] = churn(cells[x]);
  return sum;
}

KERNEL uint64_t visible(int rows) {
  uint64_t sum = 0;
  for (int y = 0; y < rows; y++)
    sum ^= row(grid[y], COLUMNS);
  return sum;
}

uint64_t (*volatile hidden_row)(uint64_t *, int) = row;
KERNEL void hidden(void) {
  for (int i = 0; i < N; i++) {
    out[i] = churn(out[i] + i);
    if (i % 4000 == 1999)
      hidden_row(out + i, 2000);
  }
}

KERNEL void recursive(uint64_t *cells, int count) {
  for (int i = 0; i < count; i++) {
    cells[i] = churn(cells[i]);
    if (i == count / 2 && count > 100)
      recursive(cells + i, count / 3);
  }
}

int main(void) {
  nest(ROWS, COLUMNS), SHOW(grid);
  printf("%llx\n", (unsigned long long)visible(ROWS)), SHOW(grid);
  hidden(), SHOW(out);
  recursive(out, N), SHOW(out);
}

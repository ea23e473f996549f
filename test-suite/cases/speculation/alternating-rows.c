// Rows that are read lie between rows that are written. Some rows are both, and must be seen as changed.
// SPECULATE: commits=apart,shared,neighbours
#include "Inputs/work.h"

enum { ROWS = 3000, COLUMNS = 24 };

#define BLUR                                                                                       \
  for (int i = 1; i < ROWS; i++)                                                                   \
    PLAIN for (int j = 0; j < columns; j++) to[i][j] = churn(from[i - 1][j] + from[i][j]);

KERNEL void apart(uint64_t **from, uint64_t **to, int columns) { BLUR }
KERNEL void shared(uint64_t **from, uint64_t **to, int columns) { BLUR }
KERNEL void neighbours(uint64_t **from, uint64_t **to, int columns) { BLUR }

uint64_t memory[2 * ROWS][COLUMNS], *even[ROWS], *odd[ROWS];

int main(void) {
  PLAIN for (int i = 0; i < ROWS; i++) even[i] = memory[2 * i], odd[i] = memory[2 * i + 1];
  apart(even, odd, COLUMNS), apart(odd, even, COLUMNS), SHOW(memory);

  // Only the last word of a row that is read is the first of one that an earlier iteration wrote.
  neighbours(even, odd, COLUMNS);
  PLAIN for (int i = 500; i < ROWS - 200; i += 97) odd[i] = even[i + 1 + i % 190] + COLUMNS - 1;
  neighbours(even, odd, COLUMNS), SHOW(memory);

  PLAIN for (int i = 0; i < ROWS; i++) odd[i] = memory[2 * i + 1];
  shared(even, odd, COLUMNS);
  PLAIN for (int i = 700; i < ROWS - 300; i += 61) odd[i] = even[i + i % 290];
  shared(even, odd, COLUMNS), SHOW(memory);
}

// Many instances of one loop, in long phases that are independent and chained by turns.
#include "cells.h"

enum { CELLS = 10000, PHASES = 6, INDEPENDENT_PASSES = 160, CHAINED_PASSES = 50 };

int main(void) {
  struct cell *cells = NEW(struct cell, CELLS);
  for (int phase = 0; phase < PHASES; phase++) {
    int chained = phase % 2 == 0;
    fill(cells, 0, CELLS, chained);
    for (int pass = 0; pass < (chained ? CHAINED_PASSES : INDEPENDENT_PASSES); pass++) {
      cells[0].constant += 1;
      recalculate(cells, CELLS);
    }
    print_total(cells, CELLS);
  }
}

// One long instance of a loop, whose stretches are chained and independent by turns.
#define NEWTON_STEPS 120
#include "cells.h"

enum { STRETCHES = 4, STRETCH = 75000, CELLS = STRETCHES * STRETCH };

int main(void) {
  struct cell *cells = NEW(struct cell, CELLS);
  for (int s = 0; s < STRETCHES; s++)
    fill(cells, s * STRETCH, (s + 1) * STRETCH, s % 2 == 0);
  recalculate(cells, CELLS);
  print_total(cells, CELLS);
}

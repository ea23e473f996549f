// One loop that two callers reach by turns, one with independent cells and one with a chain.
#include "cells.h"

enum { CELLS = 10000, EDITS = 200 };

NOINLINE double update_prices(struct cell *prices) {
  prices[random_below(CELLS)].constant += 1;
  recalculate(prices, CELLS);
  return prices[0].value;
}

NOINLINE double update_balances(struct cell *balances, double opening) {
  balances[0].constant = opening;
  recalculate(balances, CELLS);
  return balances[CELLS - 1].value;
}

int main(void) {
  struct cell *prices = NEW(struct cell, CELLS), *balances = NEW(struct cell, CELLS);
  fill(prices, 0, CELLS, 0);
  fill(balances, 0, CELLS, 1);
  for (int edit = 0; edit < EDITS; edit++)
    prices[0].constant = update_balances(balances, update_prices(prices));
  print_total(prices, CELLS);
  print_total(balances, CELLS);
}

// Calls to libm and an ordered sum of doubles: the Black-Scholes value of a portfolio.
#include "../common.h"
#include <math.h>

enum { POSITIONS = 50000, SCENARIOS = 120 };

struct position {
  double strike, years, volatility, quantity;
};

static double normal_below(double x) { return 0.5 * erfc(-x * M_SQRT1_2); }

static double call_value(const struct position *p, double spot, double rate) {
  double spread = p->volatility * sqrt(p->years);
  double d = (log(spot / p->strike) + rate * p->years) / spread + spread / 2;
  return spot * normal_below(d) - p->strike * exp(-rate * p->years) * normal_below(d - spread);
}

NOINLINE double portfolio_value(const struct position *positions, int count, double spot,
                                double rate) {
  double total = 0;
#ifdef _OPENMP
  // A reduction clause would round differently.
  static double values[POSITIONS];
#pragma omp parallel for
  for (int i = 0; i < count; i++)
    values[i] = call_value(&positions[i], spot, rate);
  for (int i = 0; i < count; i++)
    total += positions[i].quantity * values[i];
#else
  for (int i = 0; i < count; i++)
    total += positions[i].quantity * call_value(&positions[i], spot, rate);
#endif
  return total;
}

int main(void) {
  struct position *positions = NEW(struct position, POSITIONS);
  for (int i = 0; i < POSITIONS; i++) {
    positions[i].strike = 70 + 60 * random_unit();
    positions[i].years = 0.1 + 2 * random_unit();
    positions[i].volatility = 0.1 + 0.4 * random_unit();
    positions[i].quantity = random_below(200) - 100;
  }
  double values[SCENARIOS];
  for (int s = 0; s < SCENARIOS; s++)
    values[s] = portfolio_value(positions, POSITIONS, 80 + 0.3 * s, 0.03);
  print_checksum(values, sizeof values);
}

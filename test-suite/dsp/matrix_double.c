// C += A B for matrices of doubles whose sizes are known only at run time.
#include "common.h"

#define ROWS 12
#define INNER 16
#define COLUMNS 40

double left[ROWS * INNER], right[INNER * COLUMNS], result[ROWS * COLUMNS];

NOINLINE void multiply_add(int rows, int inner, int columns, const double *restrict a, const double *restrict b,
                           double *restrict c) {
  for (int i = 0; i < rows; i++) {
    for (int k = 0; k < inner; k++) {
      double factor = a[i * inner + k];
      for (int j = 0; j < columns; j++)
        c[i * columns + j] += factor * b[k * columns + j];
    }
  }
}

int main(void) {
  for (int i = 0; i < ROWS * INNER; i++)
    left[i] = random_float();
  for (int i = 0; i < INNER * COLUMNS; i++)
    right[i] = random_float();
  for (int round = 0; round < 14; round++)
    multiply_add(at_run_time(ROWS), at_run_time(INNER), at_run_time(COLUMNS), left, right, result);
  for (int i = 0; i < ROWS * COLUMNS; i++)
    check_double(result[i]);
  print_checksum();
}

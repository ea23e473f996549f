// The product of two integer matrices of a fixed size.
#include "common.h"

#define N 24

int32_t a[N][N], b[N][N], product[N][N];

static void multiply(void) {
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < N; j++) {
      int32_t sum = 0;
      for (int k = 0; k < N; k++)
        sum += a[i][k] * b[k][j];
      product[i][j] = sum;
    }
  }
}

int main(void) {
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < N; j++) {
      a[i][j] = random_sample() / 8;
      b[i][j] = random_sample() / 8;
    }
  }
  for (int round = 0; round < 12; round++) {
    multiply();
    check(product[round][round]);
    a[round + 1][round] = random_sample() / 8;
  }
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      check(product[i][j]);
  print_checksum();
}

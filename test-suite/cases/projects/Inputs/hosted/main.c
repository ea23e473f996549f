#include <stdio.h>
#include <takt.h>

unsigned squares[5000];

TAKT_SINGLE_PATH int larger(int a, int b) { return a > b ? a : b; }

int main(int count, char **words) {
#pragma takt speculate
  for (int i = 0; i < 5000; i++)
    squares[i * count] = i * i;
  printf("%d\n", larger(squares[7], 3));
}

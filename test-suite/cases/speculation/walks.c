// SPECULATE: commits=insert,close_gap dependence=spill_over
// Inner loops of unknown count, whose marks are set when they are left.
#include <stdio.h>

#define APART __attribute__((noinline))
enum { ROWS = 3000, WIDTH = 37 };
static unsigned words[(ROWS + 2) * WIDTH];
static short halves[ROWS * WIDTH];

APART static void insert(unsigned *values, long rows, long width) {
#pragma takt speculate
  for (long row = 0; row < rows; row++)
#pragma takt sequential
    for (long i = row * width + 1; i < (row + 1) * width; i++) {
      unsigned value = values[i];
      long at = i;
      for (; at > row * width && values[at - 1] > value; at--)
        values[at] = values[at - 1];
      values[at] = value;
    }
}

APART static void close_gap(short *values, long rows, long width) {
  for (long row = 0; row < rows; row++)
    for (short *at = values + row * width + row % 5; at[1] & 7; at++)
      at[0] = at[1] ^ 64;
}

// Some walks run into the next row, whose own walk must see that.
APART static void spill_over(unsigned *values, long rows, long width) {
  for (long row = 0; row < rows; row++)
    for (unsigned *at = values + row * width; at[1] % 13; at++)
      at[0] = at[1] * 13 + (row & 1);
}

static void fill_and_show(void) {
  static unsigned state = 1;
  unsigned sum = 0;
#pragma takt sequential
  for (int i = 0; i < ROWS * WIDTH; i++) {
    sum = sum * 31 + words[i] + halves[i];
    state = state * 1664525 + 1013904223;
    words[i] = state >> 8;
    halves[i] = i % WIDTH == WIDTH - 1 ? 0 : state >> 18;
  }
  printf("%08x\n", sum);
}

int main(void) {
  volatile long rows = ROWS, width = WIDTH;
  fill_and_show();
  insert(words, rows, width), close_gap(halves, rows, width), fill_and_show();
  spill_over(words, rows, width), fill_and_show();
}

// Loops that input ends leave early and count down the rest: before their counter's step and after
// it, with a counter of two bytes, in a nest that shares one countdown, and in a triangle.
// SINGLE-PATH: search constant-time avr runs=30
// SINGLE-PATH: search constant-time any-trace atmega328p -DBOUND=3
//
// The nest takes the sum of its counts, and testing whether each round is enabled would take 2,182.
// RUN: sed 's/TAKT_SINGLE_PATH/TAKT_CONSTANT_TIME/' %S/../../benchmarks/insertion_sort.c > sort.c
// RUN: takt-cc %{atmega328p} -Os sort.c -o %t
// RUN: takt-test measure atmega328p %t insertion_sort --random 1 | FileCheck %s
// CHECK: cycles=1{{[0-4][0-9][0-9]}}
//
// The proof fails if the delay in the countdown is short: `brne .-4` becomes `brne .+0`.
// RUN: takt-cc %{atmega328p} -Os -S sort.c -o sort.s
// RUN: sed -i 's/63473$/62465/' sort.s
// RUN: clang %{atmega328p} --target=avr sort.s -o %t
// RUN: not takt verify %t | FileCheck %s --check-prefix=SHORT
// SHORT: insertion_sort: constant time FAILS
#include <stdint.h>
#include <takt.h>

#ifndef BOUND
#define BOUND 9
#endif
#define PRAGMA(text) _Pragma(#text)
#define AT_MOST(runs) PRAGMA(loopbound min 0 max runs)

uint8_t in_text[10], in_word[3], in_step, same, repeats;
int8_t found;
uint16_t rounds;

TAKT_CONSTANT_TIME void search(const uint8_t *text, const uint8_t *word) {
  const uint8_t *next = text;
  AT_MOST(BOUND)
  while (*next && (*next & 3) != in_step)
    next++;
  same = next - text;

  found = -1;
  for (uint8_t i = 0; i < 7 && found < 0; i++) {
    uint8_t j = 0;
    while (j < 3 && ((text[i + j] ^ word[j]) & 1) == 0)
      j++;
    if (j == 3)
      found = i;
  }

  for (uint8_t i = 1; i < 8; i++)
    for (uint8_t j = 0; j < i; j++)
      if (((text[i] ^ text[j]) & 7) == 0) {
        repeats++;
        break;
      }

  uint8_t state = text[0];
  for (uint16_t i = 0; i < 260; i++) {
    if (state == word[0])
      break;
    state = state * 5 + 1;
    rounds++;
  }
}

int main(void) {
  in_text[9] = 0;
  search(in_text, in_word);
  return 0;
}

// Counters at the ends of their ranges, pointers in both directions, and tables.
// LIKE-GCC: atmega328p atmega2560 -Os -O2
// RUN: takt-cc -mmcu=atmega328p -Os -S %s -o - | FileCheck %s
// CHECK-LABEL: weigh:
// CHECK:       lpm
// CHECK:       dec
// CHECK-NEXT:  brne
// CHECK:       .progmem.data
// CHECK-NEXT:  weights:

#include <stdint.h>

#define APART __attribute__((noinline))

uint8_t in_bytes[256], in_count, copy[256];
int16_t in_words[12], sums[6];
static const int8_t weights[12] = {3, -1, 4, -1, 5, -9, 2, -6, 5, -3, 5, -8};

APART int16_t weigh(const uint8_t *bytes) {
  int16_t sum = 0;
  for (int i = 0; i < 12; i++)
    sum += weights[i] * bytes[i];
  return sum;
}

APART void sort(int16_t *words) {
  for (int i = 1; i < 12; i++) {
    int16_t next = words[i];
    int j = i;
    for (; j > 0 && words[j - 1] > next; j--)
      words[j] = words[j - 1];
    words[j] = next;
  }
}

APART int find_last(const uint8_t *bytes, uint8_t wanted) {
  int8_t i = 127;
  while (i >= 0 && bytes[i] != wanted)
    i--;
  return i;
}

int main(void) {
  for (int i = 0; i < 256; i++)
    sums[0] ^= in_bytes[i] * i;
  for (int i = 0; i <= 256; i++)
    sums[1] += in_bytes[i & 255] > 9;
  for (uint8_t i = in_count; i != 7; i++)
    copy[i] = in_bytes[i] + 1;
  for (int i = 0; i < in_count; i += 3)
    sums[2] ^= i * in_bytes[0];
  sums[3] = weigh(in_bytes);
  sums[4] = find_last(in_bytes, in_count);
  sort(in_words);
  return 0;
}

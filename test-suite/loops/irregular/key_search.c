// Early exit: tries the keys of a small Feistel cipher until one explains a known block.
#include "../common.h"

enum { ROUNDS = 32, KEYS = 1 << 24, SECRET = 5000000 };

static uint64_t encipher(uint64_t block, uint32_t key, const uint32_t *box) {
  uint32_t left = (uint32_t)(block >> 32), right = (uint32_t)block;
  for (int round = 0; round < ROUNDS; round++) {
    uint32_t mixed = left ^ (box[(right ^ key) & 255] + (right >> 7));
    left = right;
    right = mixed;
    key = key * 5 + (key >> 11);
  }
  return (uint64_t)left << 32 | right;
}

NOINLINE int find_key(uint64_t plain, uint64_t cipher, const uint32_t *box, int keys) {
#ifdef _OPENMP
  int found = keys;
  for (int from = 0; from < keys && found == keys; from += 1 << 15) {
#pragma omp parallel for reduction(min : found)
    for (int key = from; key < from + (1 << 15); key++)
      if (encipher(plain, key, box) == cipher && key < found)
        found = key;
  }
  return found;
#else
  for (int key = 0; key < keys; key++)
    if (encipher(plain, key, box) == cipher)
      return key;
  return keys;
#endif
}

int main(void) {
  uint32_t *box = NEW(uint32_t, 256);
  for (int i = 0; i < 256; i++)
    box[i] = random_bits();
  uint64_t plain = random_bits();
  printf("%d\n", find_key(plain, encipher(plain, SECRET, box), box, KEYS));
}

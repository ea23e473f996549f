// A tiny list, walked millions of times: the chains of a hash table, where each key depends on the
// value found before. No OpenMP loop is correct.
#include "../common.h"

enum { BUCKETS = 256, KEYS = 1024, LOOKUPS = 60000000 };

struct entry {
  struct entry *next;
  unsigned key, value, uses;
};

NOINLINE unsigned look_up(struct entry *const *buckets, unsigned key) {
  for (struct entry *entry = buckets[key % BUCKETS]; entry; entry = entry->next)
    if (entry->key == key) {
      entry->uses++;
      return entry->value;
    }
  return 0;
}

int main(void) {
  struct entry **buckets = NEW(struct entry *, BUCKETS), *entries = NEW(struct entry, KEYS);
  int *order = random_permutation(KEYS);
  for (unsigned key = 0; key < KEYS; key++) {
    entries[key] = (struct entry){buckets[key % BUCKETS], key, order[key], 0};
    buckets[key % BUCKETS] = &entries[key];
  }
  unsigned key = 0;
  for (int i = 0; i < LOOKUPS; i++)
    key = look_up(buckets, key);
  printf("%u %u\n", key, entries[key].uses);
}

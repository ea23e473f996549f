// One loop for each way of handling an access or a carried value.
// SPECULATE: commits=in_place,sparse,small_table,large_table,walk_down,through_pointer,search_tree,fields,ordered_sum,filter,running_sum
#include "Inputs/work.h"

enum { COUNT = 20000, LARGE = 1 << 20 };

struct node {
  struct node *next;
  uint64_t words[5];
};

struct body {
  double place, mass, pull, spin;
};

static uint64_t stir(uint64_t x) {
  for (int round = 0; round < 12; round++)
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15u + 1;
  return x;
}

KERNEL void in_place(int count, const uint64_t *from, uint64_t *to) {
  for (int i = 0; i < count; i++)
    to[i] = 3 * to[i] + from[i];
}

// A store may alias `starts`, so LLVM carries a row's end into the next iteration through a phi of loads.
KERNEL void sparse(int rows, const int *starts, const uint64_t *words, unsigned *sums) {
  for (int row = 0; row < rows; row++)
    for (int at = starts[row]; at < starts[row + 1]; at++)
      sums[row] = 5 * sums[row] + stir(words[at]);
}

KERNEL void small_table(int count, const unsigned char *bytes, unsigned *counts) {
  for (int i = 0; i < count; i++)
    counts[bytes[i]]++;
}

KERNEL void large_table(int count, const uint64_t *words, unsigned short *counts) {
  for (int i = 0; i < count; i++)
    counts[stir(words[i]) % LARGE] += i;
}

KERNEL void walk_down(struct node *node) {
  for (; node; node = node->next)
    for (int i = 0; i < 5; i++)
      node->words[i] += stir(node->words[4 - i] + i);
}

uint64_t twice(uint64_t x) { return stir(stir(x)); }
uint64_t inverted(uint64_t x) { return stir(~x); }
uint64_t (*functions[])(uint64_t) = {twice, inverted};

KERNEL void through_pointer(int count, uint64_t *words) {
  for (int i = 0; i < count; i++)
    words[i] = functions[words[i] & 1](words[i]);
}

static void descend(uint64_t seed, int depth, uint64_t *best) {
  if (seed > *best)
    *best = seed;
  for (int child = 0; depth > 0 && child < 2 + (int)(seed & 1); child++)
    descend(stir(seed + child), depth - 1, best);
}

KERNEL void search_tree(int count, uint64_t *words) {
  for (int i = 0; i < count; i++) {
    uint64_t best = 0;
    descend(words[i], 3, &best);
    words[i] = best;
  }
}

KERNEL void fields(int count, struct body *bodies) {
  for (int i = 0; i < count; i++) {
    bodies[i].pull = bodies[i].spin = 0;
    for (int other = 0; other < count; other++)
      if (other != i)
        bodies[i].pull += bodies[other].mass / (bodies[other].place - bodies[i].place);
  }
}

KERNEL float ordered_sum(int count, const uint64_t *words) {
  float sum = 0;
  for (int i = 0; i < count; i++)
    if (words[i] % 3)
      sum += 1.0f / (float)(stir(words[i]) >> 40 | 1);
  return sum;
}

KERNEL int filter(int count, const uint64_t *from, uint64_t *to) {
  int kept = 0;
  for (int i = 0; i < count; i++)
    if (churn(from[i]) % 3 == 0)
      to[kept++] = from[i];
  return kept;
}

KERNEL void running_sum(int count, const uint64_t *from, uint64_t *to) {
  uint64_t sum = 0;
  for (int i = 0; i < count; i++) {
    uint64_t best = 0;
    descend(from[i], 1, &best);
    to[i] = sum = 3 * sum + best;
  }
}

uint64_t words[2 * COUNT];
int starts[COUNT / 4 + 1];
unsigned sums[COUNT / 4], small[256];
unsigned short large[LARGE];
struct node nodes[COUNT / 4];
struct body bodies[400];

int main(void) {
  for (int i = 0; i < 2 * COUNT; i++)
    words[i] = stir(i);
  for (int i = 1; i < COUNT / 4; i++) {
    starts[i + 1] = starts[i] + words[i] % 8;
    nodes[i].next = &nodes[i - 1];
  }
  for (int i = 0; i < 400; i++)
    bodies[i] = (struct body){i, i % 7};
  in_place(COUNT, words + COUNT, words);
  in_place(COUNT, words, words + 1);
  sparse(COUNT / 4, starts, words, sums);
  small_table(sizeof words, (const unsigned char *)words, small);
  large_table(COUNT, words, large);
  walk_down(&nodes[COUNT / 4 - 1]);
  through_pointer(COUNT, words);
  search_tree(COUNT / 10, words);
  printf("%d\n", filter(COUNT, words, words + COUNT));
  printf("%d\n", filter(COUNT, words, words));
  printf("%d\n", filter(COUNT, words, words + 100));
  running_sum(COUNT, words, words + COUNT);
  running_sum(COUNT, words + COUNT - 5, words + COUNT);
  fields(400, bodies);
  printf("%a\n", ordered_sum(COUNT, words));
  for (int i = 0; i < COUNT / 4; i++)
    nodes[i].next = 0;
  SHOW(words);
  SHOW(sums);
  SHOW(small);
  SHOW(large);
  SHOW(nodes);
  SHOW(bodies);
}

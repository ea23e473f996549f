// In the second call of each loop, an iteration repairs what the next one uses. A helper that runs ahead meets the
// harmful value, and that must leave no trace.
// SPECULATE: commits=follow,divide,chase,descend,dispatch,choose,copy fault=follow,descend violations=divide,dispatch,copy
#include "Inputs/work.h"

uint64_t out[N], target = 7;
unsigned after[N];

uint64_t *pointers[N + 1];
KERNEL void follow(int count, int repairs) {
  for (int i = 0; i < count; i++) {
    out[i] = churn(*pointers[i] + i);
    if (repairs)
      pointers[after[i]] = &target;
  }
}

int64_t divisors[N + 1], dividend = INT64_MIN;
KERNEL void divide(int count, int repairs) {
  for (int i = 0; i < count; i++) {
    out[i] = churn(dividend / divisors[i] + i);
    if (repairs)
      divisors[after[i]] = 3 + i;
  }
}

// From 2, the walk never ends.
unsigned links[] = {0, 0, 3, 2}, starts[N + 1];
KERNEL void chase(int count, int repairs) {
  for (int i = 0; i < count; i++) {
    uint64_t sum = i;
    PLAIN for (unsigned at = starts[i]; at; at = links[at]) sum = mix(sum);
    out[i] = churn(sum);
    if (repairs)
      starts[after[i]] = 1;
  }
}

static uint64_t recurse(uint64_t x, uint64_t depth) { return depth ? mix(recurse(x + 1, depth - 1)) : x; }
uint64_t depths[N + 1];
KERNEL void descend(int count, int repairs) {
  for (int i = 0; i < count; i++) {
    out[i] = churn(recurse(i, depths[i]));
    if (repairs)
      depths[after[i]] = 3;
  }
}

static uint64_t harmless(uint64_t x) { return x + 1; }
static uint64_t harmful(uint64_t x) { _exit(x % 2 + 1); }
uint64_t (*calls[N + 1])(uint64_t);
KERNEL void dispatch(int count, int repairs) {
  for (int i = 0; i < count; i++) {
    out[i] = churn(calls[i] ? calls[i](i) : i);
    if (repairs)
      calls[after[i]] = i % 16 ? 0 : harmless;
  }
}

// The jump table has no check of its range.
unsigned kinds[N + 1];
KERNEL void choose(int count, int repairs) {
  for (int i = 0; i < count; i++) {
    uint64_t x = churn(i);
    switch (kinds[i]) {
    case 0: x = mix(x); break;
    case 1: x ^= 5; break;
    case 2: x *= 7; break;
    case 3: x >>= 3; break;
    case 4: x = mix4(x); break;
    default: __builtin_unreachable();
    }
    out[i] = x;
    if (repairs)
      kinds[after[i]] = i % 5;
  }
}

size_t lengths[N + 1];
KERNEL void copy(int count, int repairs) {
  for (int i = 0; i < count; i++) {
    uint64_t words[4] = {0};
    memcpy(words, &after[i / 2], lengths[i]);
    out[i] = churn(words[i % 4]);
    if (repairs)
      lengths[after[i]] = i % 33;
  }
}

static void run_all(int count, int repairs) {
  PLAIN for (int i = 0; i < count; i++) {
    after[i] = i + 1;
    pointers[i] = repairs && i ? (uint64_t *)(i % 2 ? 0 : mix(i)) : &target;
    divisors[i] = repairs && i ? -(i % 2) : 5;
    starts[i] = repairs && i ? 2 : 1;
    depths[i] = repairs && i ? -1 : 2;
    calls[i] = repairs && i ? harmful : 0;
    kinds[i] = repairs && i ? mix(i) | 64 : i % 5;
    lengths[i] = repairs && i ? (size_t)64 << i % 50 : 32;
  }
  follow(count, repairs), SHOW(out);
  divide(count, repairs), SHOW(out);
  chase(count, repairs), SHOW(out);
  descend(count, repairs), SHOW(out);
  dispatch(count, repairs), SHOW(out);
  choose(count, repairs), SHOW(out);
  copy(count, repairs), SHOW(out);
}

int main(void) {
  run_all(N, 0);
  run_all(300, 1);
}

// An exception leaves the loop, or is caught in it, after exactly the earlier iterations.
// SPECULATE: commits=leave,checked,recover,grow
#include "Inputs/work.h"
#include <stdexcept>
#include <vector>

uint64_t out[N];

struct Witness {
  ~Witness() { SHOW(out); }
};

KERNEL void leave(int last) {
  Witness witness;
  for (int i = 0; i < N; i++) {
    out[i] = churn(i);
    if (out[i] == churn(last))
      throw i;
  }
}

KERNEL void checked(const std::vector<uint64_t> &table, const std::vector<size_t> &indices) {
  for (size_t i = 0; i < indices.size(); i++)
    out[i] = churn(table.at(indices[i]) + i);
}

static uint64_t picky(uint64_t x) { return x % 1021 ? x : throw std::runtime_error("rare"); }

KERNEL int recover() {
  int caught = 0;
  for (int i = 0; i < N; i++) {
    try {
      out[i] = picky(churn(i + 1));
    } catch (const std::exception &) {
      out[i] = ++caught;
    }
  }
  return caught;
}

KERNEL void grow(std::vector<int> &found) {
  for (int i = 0; i < N; i++)
    if (churn(i + 2) % 1021 == 0)
      found.push_back(i);
}

int main() {
  try {
    leave(N / 4 * 3);
  } catch (int at) {
    printf("%d\n", at);
  }
  std::vector<size_t> indices(N, 3);
  indices[N / 2] = 99;
  try {
    checked(std::vector<uint64_t>(10, 7), indices);
  } catch (const std::out_of_range &) {
    SHOW(out);
  }
  printf("%d\n", recover()), SHOW(out);
  std::vector<int> found;
  grow(found), show("found", found.data(), found.size() * sizeof(int));
}

// Integer reduction: counts a graph's triangles by merging sorted lists of neighbours.
#include "../common.h"
#include <vector>

constexpr int NODES = 15000, MEAN_STEP = 24, DEGREE = 64;

using Graph = std::vector<std::vector<int>>;

static long shared(const std::vector<int> &left, const std::vector<int> &right) {
  long count = 0;
  for (auto a = left.begin(), b = right.begin(); a != left.end() && b != right.end();) {
    if (*a < *b) {
      ++a;
    } else if (*b < *a) {
      ++b;
    } else {
      ++count, ++a, ++b;
    }
  }
  return count;
}

NOINLINE long triangles(const Graph &graph) {
  long total = 0;
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic, 32) reduction(+ : total)
#endif
  for (size_t node = 0; node < graph.size(); node++)
    for (int neighbour : graph[node])
      total += shared(graph[node], graph[neighbour]);
  return total;
}

int main() {
  Graph graph(NODES);
  for (int node = 0; node < NODES; node++)
    for (int k = 0, later = node; k < DEGREE; k++) {
      later += 1 + random_below(2 * MEAN_STEP);
      if (later < NODES)
        graph[node].push_back(later);
    }
  printf("%ld\n", triangles(graph));
}

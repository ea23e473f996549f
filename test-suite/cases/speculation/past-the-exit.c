// Helpers run iterations that the loop never comes to. Those fault or write, and neither may show.
// SPECULATE: commits=until_zero,until_found,along_list
#include "Inputs/work.h"

uint64_t out[2 * N];

KERNEL long until_zero(const uint64_t *in) {
  long i = 0;
  for (; in[i]; i++)
    out[i] = churn(in[i]);
  return i;
}

// The count claims far more than there is.
KERNEL long until_found(const uint64_t *in, uint64_t *to, long count, uint64_t wanted) {
  for (long i = 0; i < count; i++) {
    to[i] = churn(in[i]);
    if (to[i] == wanted)
      return i;
  }
  return -1;
}

struct node {
  struct node *next;
  uint64_t value;
} nodes[N];

KERNEL uint64_t along_list(struct node *node) {
  uint64_t sum = 0;
  for (; node->value; node = node->next)
    sum += node->value = churn(node->value);
  return sum;
}

int main(void) {
  uint64_t *in = before_guard(N * sizeof *in);
  PLAIN for (int i = 0; i < N; i++) {
    in[i] = N - 1 - i;
    nodes[i] = (struct node){i < N - 500 ? &nodes[i + 1] : (struct node *)8, i != N - 900 ? i + 1 : 0};
  }
  printf("%ld\n", until_zero(in)), SHOW(out);
  memset(out, 0, sizeof out);
  printf("%ld\n", until_found(in, out, 1L << 40, churn(in[N - 3]))), SHOW(out);
  printf("%ld\n", until_found(in, in, 1L << 40, churn(in[N / 2]))), show("in", in, N * sizeof *in);
  printf("%llx\n", (unsigned long long)along_list(nodes));
  printf("%llx\n", (unsigned long long)nodes[N - 899].value);
}

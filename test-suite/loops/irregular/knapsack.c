// Recursion: packs each of many orders by a branch-and-bound search.
#include "../common.h"

enum { ORDERS = 3000, ITEMS = 20 };

struct order {
  int capacity, weight[ITEMS], value[ITEMS], best;
};

static void search(const struct order *order, int item, int room, int value, int unseen, int *best) {
  if (value > *best)
    *best = value;
  if (item == ITEMS || value + unseen <= *best)
    return;
  unseen -= order->value[item];
  if (order->weight[item] <= room)
    search(order, item + 1, room - order->weight[item], value + order->value[item], unseen, best);
  search(order, item + 1, room, value, unseen, best);
}

NOINLINE void pack(struct order *orders, int count) {
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic, 4)
#endif
  for (int i = 0; i < count; i++) {
    int total = 0, best = 0;
    for (int item = 0; item < ITEMS; item++)
      total += orders[i].value[item];
    search(&orders[i], 0, orders[i].capacity, 0, total, &best);
    orders[i].best = best;
  }
}

int main(void) {
  struct order *orders = NEW(struct order, ORDERS);
  for (int i = 0; i < ORDERS; i++) {
    orders[i].capacity = 300 + random_below(400);
    for (int item = 0; item < ITEMS; item++) {
      orders[i].weight[item] = 10 + random_below(90);
      orders[i].value[item] = 10 + random_below(90);
    }
  }
  pack(orders, ORDERS);
  print_checksum(orders, ORDERS * sizeof *orders);
}

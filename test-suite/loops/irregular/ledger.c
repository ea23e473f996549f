// Rare true dependences: signed transfers, of which a few close together touch the same account.
// No OpenMP loop is correct, since the order of those transfers matters.
#include "../common.h"

enum { ACCOUNTS = 200000, TRANSFERS = 50000, DAYS = 24, ROUNDS = 64 };

struct account {
  int64_t balance;
  uint64_t seal;
};
struct transfer {
  int from, to, amount;
};

static uint64_t sign(uint64_t seal, uint64_t message) {
  for (int round = 0; round < ROUNDS; round++) {
    seal = (seal ^ seal >> 29) * 0x9fb21c651e98df25u + message;
    message += round;
  }
  return seal;
}

NOINLINE void settle(struct account *accounts, const struct transfer *transfers, int count) {
  for (int i = 0; i < count; i++) {
    struct account *from = &accounts[transfers[i].from], *to = &accounts[transfers[i].to];
    if (from->balance < transfers[i].amount)
      continue;
    from->balance -= transfers[i].amount;
    to->balance += transfers[i].amount;
    from->seal = sign(from->seal, from->balance);
    to->seal = sign(to->seal, from->seal);
  }
}

int main(void) {
  struct account *accounts = NEW(struct account, ACCOUNTS);
  struct transfer *transfers = NEW(struct transfer, TRANSFERS);
  for (int i = 0; i < ACCOUNTS; i++)
    accounts[i].balance = random_below(10000);
  for (int day = 0; day < DAYS; day++) {
    for (int i = 0; i < TRANSFERS; i++) {
      transfers[i].from = random_below(ACCOUNTS);
      transfers[i].to = random_below(ACCOUNTS);
      transfers[i].amount = random_below(500);
    }
    settle(accounts, transfers, TRANSFERS);
  }
  print_checksum(accounts, ACCOUNTS * sizeof *accounts);
}

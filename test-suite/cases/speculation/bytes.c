// Neighbouring bytes are no dependence, and accesses of any width and alignment that do overlap are one.
// SPECULATE: commits=neighbours,widths,beside no-violations=neighbours violations=widths
#include "Inputs/work.h"
#include <pthread.h>
#include <stdatomic.h>

unsigned char bytes[2 * N + 8];
unsigned places[N];

// Each word is shared by iterations that lie far apart.
KERNEL void neighbours(void) {
  for (int i = 0; i < N; i++)
    bytes[places[i]] = churn(bytes[places[i]] + i);
}

KERNEL void widths(void) {
  for (int i = 0; i < N; i++) {
    uint64_t x = churn(i), word;
    unsigned at = i > N / 2 ? x % 61 : 2 * i;
    memcpy(&word, &bytes[i > N / 2 ? at : N + 100], 8);
    uint16_t half = mix(word + x) >> 20;
    if (x >> 40 & 1)
      memcpy(&bytes[at + 1], &half, 2);
    else
      bytes[at] = half;
  }
}

KERNEL void beside(void) {
  for (int i = 0; i < N; i++)
    bytes[2 * places[i]] += churn(i);
}

// Owns the odd bytes. A commit that wrote whole words would undo its updates.
static atomic_int is_done;
static void *update_odd_bytes(void *lost) {
  volatile unsigned char *odd = bytes + 1;
  PLAIN for (unsigned char round = 0; !is_done; round++) {
    PLAIN for (int i = 0; i < N; i++) *(int *)lost += odd[2 * i]++ != round;
  }
  return 0;
}

int main(void) {
  PLAIN for (int i = 0; i < N; i++) places[i] = i % (N / 8) * 8 + i / (N / 8);
  neighbours(), SHOW(bytes);
  widths(), SHOW(bytes);

  memset(bytes, 0, sizeof bytes);
  pthread_t thread;
  int lost = 0;
  pthread_create(&thread, 0, update_odd_bytes, &lost);
  beside();
  is_done = 1;
  pthread_join(thread, 0);
  PLAIN for (int i = 0; i < N; i++) bytes[2 * i + 1] = 0;
  printf("%d lost\n", lost), SHOW(bytes);
}

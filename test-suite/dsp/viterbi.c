// A soft-decision Viterbi decoder for the rate 1/2 code of GSM, which has 16 states.
#include "common.h"

#define BITS 189
#define STATES 16

int8_t received[2 * BITS];
uint8_t decoded[BITS];
uint8_t symbols[STATES / 2];

// The two bits that are sent when the encoder's register holds `bits`.
static int encode(int bits) {
  int first = bits ^ bits >> 3 ^ bits >> 4, second = first ^ bits >> 1;
  return (first & 1) | (second & 1) << 1;
}

NOINLINE void decode(const int8_t *soft, uint8_t *bits, int count) {
  int metrics[2][STATES];
  uint16_t decisions[BITS];
  int *old = metrics[0], *new = metrics[1];
  for (int state = 0; state < STATES; state++)
    old[state] = state == 0 ? 0 : -10000;

  for (int t = 0; t < count; t++) {
    int first = soft[2 * t], second = soft[2 * t + 1];
    int branch[4] = {-first - second, first - second, second - first, first + second};
    unsigned chosen = 0;
    for (int i = 0; i < STATES / 2; i++) {
      int m = branch[symbols[i]];
      int upper = old[i] + m, lower = old[i + STATES / 2] - m;
      new[2 * i] = lower > upper ? lower : upper;
      chosen |= (lower > upper) << 2 * i;
      upper = old[i] - m;
      lower = old[i + STATES / 2] + m;
      new[2 * i + 1] = lower > upper ? lower : upper;
      chosen |= (lower > upper) << (2 * i + 1);
    }
    decisions[t] = chosen;
    int *swap = old;
    old = new;
    new = swap;
  }

  for (int t = count - 1, state = 0; t >= 0; t--) {
    bits[t] = state & 1;
    state = state >> 1 | (decisions[t] >> state & 1) << 3;
  }
}

int main(void) {
  for (int i = 0; i < STATES / 2; i++)
    symbols[i] = encode(2 * i);
  for (int t = 0, bits = 0; t < BITS; t++) {
    bits = (bits << 1 | (t < BITS - 4 ? random16() >> 15 : 0)) & 31;
    received[2 * t] = (encode(bits) & 1 ? 40 : -40) + random_sample() / 600;
    received[2 * t + 1] = (encode(bits) & 2 ? 40 : -40) + random_sample() / 600;
  }
  for (int round = 0; round < 20; round++) {
    decode(received, decoded, at_run_time(BITS));
    check(decoded[round]);
    received[7 * round] = random_sample() / 300;
  }
  for (int t = 0; t < BITS; t++)
    check(decoded[t]);
  print_checksum();
}

// IMA ADPCM: 16-bit samples to 4-bit codes, and back.
#include "common.h"

#define SAMPLES 512

typedef struct {
  int predicted, index;
} State;

static const int8_t index_changes[8] = {-1, -1, -1, -1, 2, 4, 6, 8};
static const int16_t steps[89] = {
    7,    8,     9,     10,    11,    12,    13,    14,    16,    17,    19,    21,    23,    25,    28,
    31,   34,    37,    41,    45,    50,    55,    60,    66,    73,    80,    88,    97,    107,   118,
    130,  143,   157,   173,   190,   209,   230,   253,   279,   307,   337,   371,   408,   449,   494,
    544,  598,   658,   724,   796,   876,   963,   1060,  1166,  1282,  1411,  1552,  1707,  1878,  2066,
    2272, 2499,  2749,  3024,  3327,  3660,  4026,  4428,  4871,  5358,  5894,  6484,  7132,  7845,  8630,
    9493, 10442, 11487, 12635, 13899, 15289, 16818, 18500, 20350, 22385, 24623, 27086, 29794, 32767,
};

int16_t speech[SAMPLES], restored[SAMPLES];
uint8_t codes[SAMPLES];

static int clamp(int value, int low, int high) {
  if (value < low)
    return low;
  if (value > high)
    return high;
  return value;
}

static void adapt(State *state, int code) {
  int step = steps[state->index];
  int change = step >> 3;
  if (code & 4)
    change += step;
  if (code & 2)
    change += step >> 1;
  if (code & 1)
    change += step >> 2;
  state->predicted = clamp(code & 8 ? state->predicted - change : state->predicted + change, -32768, 32767);
  state->index = clamp(state->index + index_changes[code & 7], 0, 88);
}

NOINLINE void encode(State *saved, const int16_t *in, uint8_t *out, int count) {
  State state = *saved;
  while (count-- > 0) {
    int difference = *in++ - state.predicted, step = steps[state.index], code = 0;
    if (difference < 0) {
      code = 8;
      difference = -difference;
    }
    for (int bit = 4; bit > 0; bit >>= 1, step >>= 1) {
      if (difference >= step) {
        code |= bit;
        difference -= step;
      }
    }
    adapt(&state, code);
    *out++ = code;
  }
  *saved = state;
}

NOINLINE void decode(State *saved, const uint8_t *in, int16_t *out, int count) {
  State state = *saved;
  while (count-- > 0) {
    adapt(&state, *in++);
    *out++ = state.predicted;
  }
  *saved = state;
}

int main(void) {
  for (int i = 0, level = 0; i < SAMPLES; i++) {
    level += random_sample() / 8 - level / 16;
    speech[i] = clamp(level, -32768, 32767);
  }
  State encoder = {0, 0}, decoder = {0, 0};
  for (int round = 0; round < 12; round++) {
    encode(&encoder, speech, codes, at_run_time(SAMPLES));
    decode(&decoder, codes, restored, at_run_time(SAMPLES));
    check(restored[round]);
  }
  for (int i = 0; i < SAMPLES; i++)
    check(restored[i] * 16 + codes[i]);
  print_checksum();
}

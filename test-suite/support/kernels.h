// The start of every program of random loops: their memory, and how a call is prepared and reported.
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
// A loose type may overlay any other, at any address.
#define TYPE(name, type)                                                                           \
  typedef type name;                                                                               \
  typedef type loose_##name __attribute__((may_alias, aligned(1)));
TYPE(u8, uint8_t) TYPE(u16, uint16_t) TYPE(u32, uint32_t) TYPE(u64, uint64_t)
TYPE(i8, int8_t) TYPE(i16, int16_t) TYPE(i32, int32_t) TYPE(i64, int64_t)
TYPE(f32, float) TYPE(f64, double)

// A kernel stays within half a SLOT of bytes after each pointer, and within MARGIN before it.
enum { MOST = 512, SLOT = 2 * 8 * 9 * MOST, MARGIN = 1024, SLOTS = 4, ARENA = SLOTS * SLOT };
#define AT(arena, slot, offset) (void *)((u8 *)arena + slot * SLOT + MARGIN + offset)

u8 arena_8[ARENA];
u16 arena_16[ARENA / 2];
u32 arena_32[ARENA / 4], global_scratch[64], *heap_scratch;
u64 arena_64[ARENA / 8], global_total;
f32 arena_f32[ARENA / 4];
f64 arena_f64[ARENA / 8];
volatile u32 port;
int limit, indices[MOST];

struct triple {
  u64 x, y, z;
};
struct node {
  struct node *next;
  int position;
  u32 value;
} nodes[MOST], *list;
// `rows` ends in a null, with wild pointers after it. A few links and divisors start as zero.
u32 cells[MOST + 1], *rows[MOST + 1], *links[MOST + 1], divisors[MOST + 1];

// Keeps NaNs out, whose bits C does not fix.
#define tame(x) _Generic(x, f32: tame_f32, default: tame_f64)(x)
static inline f32 tame_f32(f32 x) { return fabsf(x) < 1e4f ? x : 0.75f; }
static inline f64 tame_f64(f64 x) { return fabs(x) < 1e4 ? x : 0.75; }

static inline u64 scramble(u64 x) {
  x = (x ^ x >> 31) * 0x9fb21c651e98df25u + 1;
  return x ^ x >> 29;
}

static inline u64 bits(f64 x) {
  u64 word;
  memcpy(&word, &x, 8);
  return word;
}

static inline int sign(int x) { return (x > 0) - (x < 0); }

__attribute__((const)) NOINLINE u64 churn(u64 x, int rounds) {
  while (rounds--)
    x = scramble(x);
  return x;
}

NOINLINE struct triple rotate(struct triple t) {
  t.x += t.z;
  return (struct triple){t.y, t.z, t.x};
}

NOINLINE void accumulate(u64 *sum, u64 x) { *sum += x; }

static u64 twice(u64 x) { return 2 * x; }
static u64 tally(u64 x) { return global_total += x; }
u64 (*actions[])(u64) = {twice, scramble, tally};

static NOINLINE u64 hash(const void *data, size_t bytes) {
  u64 sum = 0, word;
#pragma takt sequential
  for (size_t at = 0; at + 8 <= bytes; at += 8) {
    memcpy(&word, (const u8 *)data + at, 8);
    sum = (sum << 7 | sum >> 57) + word;
  }
  return scramble(sum);
}

// Indices are a permutation, except that one in `collisions` repeats another nearby.
static NOINLINE void prepare(u64 seed, int n, int is_shuffled, int collisions) {
#pragma takt sequential
  for (int i = 0; i < ARENA / 8; i++) {
    // The zeros end every string within its slot.
    u64 word = (i + 1) % (SLOT / 8) ? scramble(scramble(seed + i)) : 0;
    memcpy(arena_8 + 8 * i, &word, 8);
    memcpy(arena_16 + 4 * i, &word, 8);
    memcpy(arena_32 + 2 * i, &word, 8);
    arena_64[i] = word;
    arena_f32[2 * i] = (i16)word / 7.0f;
    arena_f32[2 * i + 1] = (i8)word / 3.0f;
    arena_f64[i] = (i32)word / 1e6;
  }
#pragma takt sequential
  for (int i = 0; i < MOST; i++) {
    int other = is_shuffled && i < n ? (seed = scramble(seed)) % (i + 1) : i;
    indices[i] = indices[other];
    indices[other] = i;
  }
  list = NULL;
#pragma takt sequential
  for (int i = MOST; i >= 0; i--) {
    int is_rare = i && collisions && (seed = scramble(seed)) % collisions == 0;
    cells[i] = (u32)scramble(seed + i);
    rows[i] = i < n ? &cells[i] : (u32 *)(uintptr_t)(4 * (i - n));
    links[i] = is_rare ? NULL : &cells[i];
    divisors[i] = is_rare ? 0 : 1 + i % 7;
    if (i >= n)
      continue;
    nodes[indices[i]] = (struct node){list, i, cells[i]};
    list = &nodes[indices[i]];
    if (is_rare)
      indices[i] = indices[i - 1 - (seed >> 20) % (i < 40 ? i : 40)];
  }
  heap_scratch = heap_scratch ? heap_scratch : calloc(64, sizeof(u32));
  limit = n;
  errno = 0;
}

static NOINLINE void report(const char *name, u64 result) {
  int error = errno;
  u64 rest = hash(global_scratch, sizeof global_scratch) + hash(heap_scratch, 64 * sizeof(u32)) +
             hash(cells, sizeof cells) + hash(divisors, sizeof divisors) + global_total + port;
#pragma takt sequential
  for (struct node *node = list; node; node = node->next)
    rest = scramble(rest + node->value);
  printf("%s: result %lx, errno %d, arenas %lx %lx %lx %lx %lx %lx, rest %lx\n", name, result, error,
         hash(arena_8, ARENA), hash(arena_16, ARENA), hash(arena_32, ARENA), hash(arena_64, ARENA),
         hash(arena_f32, ARENA), hash(arena_f64, ARENA), rest + limit);
}

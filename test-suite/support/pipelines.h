// What the random inner loops use. A kernel stays from 16 elements before each pointer to 280 after it.
enum { MOST = 70, MARGIN = 16, LENGTH = 304 };
volatile u32 port;
volatile int hidden;
u32 total, constants[64];
// `text` ends in a zero, `rows` in a null with wild pointers after it, and some of `maybe` are null.
u8 text[MOST + 1];
u32 *rows[MOST + 1], *maybe[MOST + 1];
struct node { struct node *next; int position; } nodes[MOST], *list;

static inline int at_run_time(int x) { return hidden = x, hidden; }
static inline i32 whole(f64 x) { return x > -1e9 && x < 1e9 ? (i32)x : 7; }
static inline i32 clamp(i32 x, i32 low, i32 high) { return x < low ? low : x > high ? high : x; }
static NOINLINE u32 mix(u32 x, u32 y) { return x * 31 ^ y >> 3; }
static NOINLINE f64 blend(f32 x, u64 y, f64 z) { return x + (i16)(y >> 24) - z / 2; }
static NOINLINE void tally(u32 x) { total = total * 3 + x; }

#define FLOATS(T) \
  static NOINLINE void fill_##T(T *x) { for (int i = 0; i < LENGTH; i++) x[i] = (i16)next() / (T)9000; } \
  static NOINLINE void check_##T(T *x) { for (int i = 0; i < LENGTH; i++) check_float(x[i]); }
FLOATS(f32) FLOATS(f64)

static NOINLINE void prepare(int n) {
  list = 0;
  for (int i = 0; i <= MOST; i++) {
    constants[i % 64] = next() * next();
    text[i] = i == n ? 0 : 1 + next() % 255;
    rows[i] = i < n ? &constants[i % 64] : (u32 *)(uintptr_t)(4 * (i - n));
    maybe[i] = next() % 3 ? &constants[next() % 64] : 0;
    if (i < n)
      nodes[i] = (struct node){list, i}, list = &nodes[i];
  }
}

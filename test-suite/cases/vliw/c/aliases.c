// Pointers that do overlap, in each way that the analysis has to see.
// VLIW: PV_444_8 Cl_2_111_4
#include "Inputs/show.h"

void *malloc(__SIZE_TYPE__);
void free(void *);

static volatile int length = 40, unknown = 1;
static int one[64], other[64];
static struct { int *from, *to; } stored;

#define SHIFT(to, from)                        \
    for (int i = 0, n = length; i < n; i++)    \
        (to)[i + 1] = (from)[i] * 3 + (to)[i + 1] % 7 + 1

APART static void sometimes(int *to, const int *from) { SHIFT(to, from); }
APART static void inner(int *to, const int *from) { SHIFT(to, from); }
APART static void outer(int *to, const int *from) { inner(to, from); }
APART static void through_memory(void) { SHIFT(stored.to, stored.from); }
APART static void with_global(int *to) { SHIFT(to, one); }
APART static void by_pointer(int *to, const int *from) { SHIFT(to, from); }
APART static void as_integer(uintptr_t to) { SHIFT((int *)(to ^ 1), one); }
APART static int *identity(int *pointer) { return pointer + unknown - 1; }

// The promise holds within each call, and not between them.
static inline void step(int *restrict to, const int *restrict from) { *to = *from * 5 + 1; }

APART static void copy_bytes(volatile char *to, const char *from) {
    for (unsigned i = 0; i < sizeof(int *); i++)
        to[i] = from[i];
}

static void report(const int *array) {
    for (int i = 0, n = length; i < n; i++)
        mix(array[i]);
    show();
}

int main(void) {
    sometimes(one, other), sometimes(other, one), sometimes(one, one), report(one);
    outer(one, other), outer(other, other), report(other);
    stored.from = other, stored.to = one, through_memory();
    stored.from = one, through_memory(), report(one);
    with_global(other), with_global(one), report(one);
    void (*volatile pointer)(int *, const int *) = by_pointer;
    by_pointer(one, other), pointer(one, one), report(one);
    as_integer((uintptr_t)one + unknown), report(one);

    int *returned = identity(other), *original = one, *copied = other;
    SHIFT(returned, other);
    copy_bytes((char *)&copied, (char *)&original);
    SHIFT(copied, one);
    report(one), report(other);

    for (int i = 0, n = length; i < n; i++)
        step(&one[i] + unknown, &one[i]);
    int *front = one, *back = other;
    for (int i = 0, n = length; i < n; i++) {
        int *was = front;
        front[i + 1] = back[i] + 1, front = back, back = was;
    }
    report(one);

    int *block = malloc(sizeof one);
    for (int i = 0; i < 64; i++)
        block[i] = i;
    sometimes(block, block), report(block), free(block);
}

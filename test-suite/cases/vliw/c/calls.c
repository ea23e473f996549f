// VLIW: Cl_4_111_4
// VLIW: PV_222_4 -O0 -ftakt-effort=0
// VLIW: Cl_2_111_4 plugin -O1 -ftakt-effort=0
#include <stdarg.h>

#include "Inputs/show.h"

struct small { short a; float b; };
struct large { int64_t a; char text[37]; double d; };
struct bits { unsigned a : 3; int b : 13; int64_t c : 40; } __attribute__((packed));
typedef short shorts __attribute__((vector_size(16)));

static volatile int seed = 5;
// These are named like registers.
int r1 = 1, sp = 2, zero = 3;
static struct { const char *text; int *place; } table[] = {{&"abc"[1], &sp}, {"def", &zero}};
extern int absent __attribute__((weak));

APART double many(char a, int64_t b, double c, float d, int64_t e, short f, int64_t g, double h, struct small i) {
    return a + b + c + d + e + f + g + h + i.a + i.b;
}

APART struct large change(struct large value, int by) {
    value.a += by, value.text[by] = 9, value.d *= by;
    return value;
}

APART shorts blend(shorts a, shorts b) {
    a[seed] = 77;
    return ((a > b) & a) + __builtin_shufflevector(a, b, 7, 8, 1, 9, 3, 3, 15, 0);
}

APART double variadic(int count, ...) {
    va_list list, again;
    va_start(list, count);
    va_copy(again, list);
    double total = va_arg(again, int);
    while (count--) {
        total += va_arg(list, int);
        total += va_arg(list, double);
        total += va_arg(list, struct small).b;
        total += va_arg(list, int64_t);
    }
    va_end(list), va_end(again);
    return total;
}

static int odd(int n, int *outer);
static int (*const volatile next)(int, int *) = odd;

static int even(int n, int *outer) {
    _Alignas(64) int own[4] = {n, n + 1, *outer, 0};
    int below = n ? next(n - 1, own + (n & 1)) : 0;
    return below * 3 + own[seed & 3] + (int)((uintptr_t)own & 63);
}

static int odd(int n, int *outer) {
    int own[n + 1];
    for (int i = 0; i <= n; i++)
        own[i] = *outer + i;
    return even(n, own + n / 2) + own[n] + (int)variadic(1, n, 1.5, (struct small){1, 2}, (int64_t)n);
}

APART static int interpret(const char *code) {
    static void *const labels[] = {&&add, &&twice, &&stop};
    int value = 0;
add:
    value += 3;
    goto *labels[*code++ - '0'];
twice:
    value *= 2;
    goto *labels[*code++ - '0'];
stop:
    return value;
}

__attribute__((constructor(200))) static void second(void) { mix(2); }
__attribute__((constructor(101))) static void first(void) { mix(1); }
__attribute__((destructor)) static void last(void) { mix(3), show(); }

int main(int count, char **arguments) {
    mix(count), mix(!arguments[1]), show();
    mix_double(many(seed, -(1ll << 40), 0.1, 2.5f, seed, -3, 1ll << 33, seed * 0.5, (struct small){seed, 0.25f}));
    struct large value = change(change((struct large){1, "text", 0.5}, seed), 36);
    mix(value.a), mix(value.text[5] + value.text[36] + value.text[1]), mix_double(value.d), show();
    mix_double(variadic(2, 1, 2.5, (struct small){3, 4}, (int64_t)5 << 32, 6, 7.5, (struct small){8, 9}, (int64_t)-10));
    mix(even(seed + 4, &r1)), mix(interpret("1011012")), show();

    volatile struct bits fields = {seed, -seed, -((int64_t)seed << 35)};
    fields.b *= 100;
    mix(fields.a), mix(fields.b), mix(fields.c);
    shorts mixed = blend((shorts){1, 2, 3, 4, 5, 6, 7, seed}, (shorts){8, 7, 6, 5, 4, 3, 2, 1});
    for (int i = 0; i < 8; i++)
        mix(mixed[i]);
    mix(*table[seed & 1].text + *table[~seed & 1].place), mix(&absent == 0), show();

    static _Atomic int shared;
    static _Thread_local int local;
    int expected = seed, hidden = 4;
    shared += seed, local += shared;
    __asm__ volatile("" : "+r"(hidden) : : "memory");
    mix(__c11_atomic_compare_exchange_strong(&shared, &expected, hidden, 5, 5)), mix(shared + local);
    // Each round gives its array back.
    for (int round = 0; round < 2000; round++) {
        volatile signed char array[seed * 1000];
        array[round] = round;
        mix(array[round]);
    }
    return seed;
}

/* The additive generator x[n] = x[n - 3] + x[n - 31], seeded so that it gives the sequence of glibc's rand. */

enum { LONG_LAG = 31, SHORT_LAG = 3 };

static struct {
    uint32_t state[LONG_LAG];
    unsigned oldest;
    bool is_seeded;
} generator;

HELPER uint32_t next_random(void) {
    unsigned oldest = generator.oldest;
    generator.oldest = (oldest + 1) % LONG_LAG;
    return generator.state[(oldest + SHORT_LAG) % LONG_LAG] += generator.state[oldest];
}

OUT_OF_LINE void srand(unsigned seed) {
    int32_t word = seed ? seed : 1;
    for (int index = 0; index < LONG_LAG; index++) {
        generator.state[index] = word;
        /* 16807 * word modulo 2^31 - 1, by Schrage's method. */
        word = 16807 * (word % 127773) - 2836 * (word / 127773);
        word += word < 0 ? INT32_MAX : 0;
    }
    generator.oldest = 0;
    generator.is_seeded = true;
    for (int round = 0; round < 10 * LONG_LAG; round++)
        next_random();
}

OUT_OF_LINE int rand(void) {
    if (!generator.is_seeded)
        srand(1);
    return next_random() >> 1;
}

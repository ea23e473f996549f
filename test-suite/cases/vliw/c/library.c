// VLIW: PV_222_4 -ftakt-effort=0 -fno-builtin
#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int ascending(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static void farewell(void) {
    puts("farewell");
}

static void formats(void) {
    printf("[%d|%5d|%-5d|%05d|%+d|% d|%.3d|%8.3d|%.0d]\n", -7, 42, 42, -42, 1, 2, 5, -5, 0);
    printf("[%u|%x|%#X|%#o|%#x|%hhd|%hu|%zu]\n", -1, 0xbeef, 0xbeef, 8, 0, 200, 70000, sizeof(int));
    printf("[%lld|%llu|%016" PRIx64 "|%jd]\n", -9223372036854775807ll - 1, -1ull, UINT64_C(1) << 40, (intmax_t)-3);
    printf("[%c|%3c|%s|%-6s|%.2s|%*d|%-*.*s|%%]\n", 'a', 'b', "text", "ab", "xyz", -4, 1, 5, 1, "pq");
    static const double values[] = {0, -0.0, 0.5, 1.5, 2.5, 0.125, 9.9999999, 1e-5, 123456.5, 1e21, 5e-324, 1.7e308, 1.0 / 0};
    for (int i = 0; i < 13; i++) {
        double x = values[i];
        printf("%f %.0f %010.2f %e %.0E %g %.17g %#.3g %-+9.1f|\n", x, x, x, x, x, x, x, x, x);
    }
    char small[6];
    int needed = snprintf(small, sizeof small, "%d-%s", 1234, "long");
    fprintf(stdout, "%d %s\n", needed, small);
}

static void strings(void) {
    char text[64];
    for (int length = 0; length < 20; length += 3) {
        strcpy(text, "abcdefghijklmnopqrstuvwxyz0123456789");
        memmove(text + 3, text, length), memmove(text + 10, text + 12, length);
        memset(text + 20, '-', length / 2), memcpy(text + 1, "ABCDEFGHIJKLMNOPQRST", length);
        printf("%s %d %d\n", text, memcmp(text + 1, "ABCDEFGHIz", 10) > 0, strncmp(text, "aABCx", length) < 0);
    }
    strncat(strcat(strncpy(text, "one, ", 9), "two;"), " three!!", 6);
    printf("%d %s %s %s %s\n", (int)strlen(text), strchr(text, 't'), strrchr(text, 't'), strstr(text, "o;"), strpbrk(text, ";w"));
    for (char *token = strtok(text, ", ;"); token; token = strtok(NULL, ", ;"))
        printf("<%s>%d", token, strcmp(token, "three") > 0);
    for (int c = EOF; c < 256; c++)
        printf("%x%c", !isalnum(c) + 2 * !ispunct(c) + 4 * !isspace(c) + 8 * !isxdigit(c), isprint(c) ? toupper(c) : '.');
    printf("\n%d %ld %lld %llu\n", atoi(" -12x"), strtol("0x1F", NULL, 0), strtoll("-99999999999999999999", NULL, 10), strtoull("777", NULL, 8));
}

static void heap(void) {
    int *numbers = NULL;
    for (int count = 1; count <= 200; count++) {
        numbers = realloc(numbers, count * sizeof *numbers);
        numbers[count - 1] = rand() % 1000;
        free(memset(malloc(count), 1, count));
        char *zeros = calloc(count, 1);
        assert(zeros[count - 1] == 0);
        free(zeros);
    }
    qsort(numbers, 200, sizeof *numbers, ascending);
    for (int i = 0; i < 200; i += 9)
        printf("%d ", *(int *)bsearch(numbers + i, numbers, 200, sizeof *numbers, ascending));
    srand(77);
    printf("%d\n", rand());
}

int main(void) {
    atexit(farewell);
    formats(), strings(), heap();
    exit(abs(-3));
}

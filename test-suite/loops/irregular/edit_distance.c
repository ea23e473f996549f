// Scratch buffer: the edit distance from a query to every entry, in two rows that are allocated once.
#include "../common.h"

enum { ENTRIES = 8000, LONGEST = 48, QUERIES = 12 };

static int smaller(int a, int b) { return a < b ? a : b; }

NOINLINE void distances(const char *query, char *const *entries, int count, int *result) {
  int length = (int)strlen(query);
#ifdef _OPENMP
#pragma omp parallel
#endif
  {
    int *above = NEW(int, length + 1), *row = NEW(int, length + 1);
#ifdef _OPENMP
#pragma omp for schedule(dynamic, 64)
#endif
    for (int e = 0; e < count; e++) {
      for (int j = 0; j <= length; j++)
        above[j] = j;
      for (int i = 0; entries[e][i]; i++) {
        row[0] = i + 1;
        for (int j = 1; j <= length; j++) {
          int replaced = above[j - 1] + (entries[e][i] != query[j - 1]);
          row[j] = smaller(replaced, smaller(above[j], row[j - 1]) + 1);
        }
        memcpy(above, row, (length + 1) * sizeof *row);
      }
      result[e] = above[length];
    }
    free(above);
    free(row);
  }
}

static char *random_entry(void) {
  char *text = NEW(char, LONGEST + 1);
  for (int left = LONGEST / 2 + random_below(LONGEST / 2); left >= 0; left--)
    text[left] = "ACGT"[random_below(4)];
  return text;
}

int main(void) {
  char **entries = NEW(char *, ENTRIES);
  for (int e = 0; e < ENTRIES; e++)
    entries[e] = random_entry();
  int *result = NEW(int, QUERIES * ENTRIES);
  for (int q = 0; q < QUERIES; q++)
    distances(random_entry(), entries, ENTRIES, result + q * ENTRIES);
  print_checksum(result, QUERIES * ENTRIES * sizeof *result);
}

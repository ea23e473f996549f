// LIKE-GCC: atmega328p atmega2560 -O0 -Os
// LIKE-GCC: atmega328p -O2 plugin

#include <stdint.h>

struct Entry { const __flash char *name; uint8_t numbers[20]; };

static const __flash char first[] = "first", second[] = "second";
static const __flash struct Entry entries[] = {{first, {1, 2, 3, [19] = 4}}, {second + 1, {5, 6, [18] = 7}}};
static const __flash char *chosen = second;

uint8_t in_index, letters[2], sum;

int main(void) {
  volatile struct Entry copy = entries[in_index & 1];
  letters[0] = copy.name[in_index >> 6];
  letters[1] = *chosen++;
  for (uint8_t i = 0; i < 20; i++)
    sum += copy.numbers[i] * i;
  return 0;
}

// Something to compress: words of uneven frequency, with stretches of numbers between them.
#pragma once

#include "../common.h"

static inline unsigned char *sample_text(size_t bytes) {
  enum { WORDS = 4096, LONGEST = 12 };
  static char words[WORDS][LONGEST];
  for (int w = 0; w < WORDS; w++)
    for (int left = 1 + random_below(LONGEST - 2); left >= 0; left--)
      words[w][left] = (char)('a' + random_below(1 + random_below(26)));
  char *text = NEW(char, bytes + 2 * LONGEST);
  for (char *at = text; at < text + bytes; *at++ = ' ') {
    if ((at - text) % 65536 < 4096)
      at += sprintf(at, "%u", random_bits());
    else
      at = stpcpy(at, words[random_below(1 + random_below(WORDS))]);
  }
  return (unsigned char *)text;
}

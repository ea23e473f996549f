// Compresses and restores a text with zlib, at three levels.
#include "text.h"
#include "zlib.h"

enum { BYTES = 3 << 20 };

int main(void) {
  unsigned char *text = sample_text(BYTES), *restored = NEW(unsigned char, BYTES);
  unsigned char *packed = NEW(unsigned char, compressBound(BYTES));
  for (int level = 1; level <= 9; level += 4) {
    uLongf size = compressBound(BYTES), restored_size = BYTES;
    if (compress2(packed, &size, text, BYTES, level) != Z_OK ||
        uncompress(restored, &restored_size, packed, size) != Z_OK || memcmp(text, restored, BYTES))
      return 1;
    printf("%lu %08lx %08lx\n", size, crc32(0, packed, size), adler32(1, packed, size));
  }
}

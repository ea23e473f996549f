// Compresses and restores a text in LZ4 frames, many times at the fast level and once at a high one.
#include "lz4frame.h"
#include "text.h"

enum { BYTES = 4 << 20, FAST_ROUNDS = 12, HIGH_LEVEL = 9 };

int main(void) {
  unsigned char *text = sample_text(BYTES), *restored = NEW(unsigned char, BYTES);
  LZ4F_preferences_t preferences = {.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled};
  size_t room = LZ4F_compressFrameBound(BYTES, &preferences);
  unsigned char *packed = NEW(unsigned char, room);
  LZ4F_dctx *reader;
  if (LZ4F_isError(LZ4F_createDecompressionContext(&reader, LZ4F_VERSION)))
    return 1;
  for (int round = 0; round <= FAST_ROUNDS; round++) {
    preferences.compressionLevel = round == FAST_ROUNDS ? HIGH_LEVEL : -round;
    size_t size = LZ4F_compressFrame(packed, room, text, BYTES, &preferences), bytes = BYTES;
    if (LZ4F_isError(size) || LZ4F_decompress(reader, restored, &bytes, packed, &size, NULL) ||
        memcmp(text, restored, BYTES))
      return 1;
    print_checksum(packed, size);
  }
}

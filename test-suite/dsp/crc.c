// CRC-32 by four tables, a word at a time.
#include "common.h"

#define BYTES 1027

uint32_t tables[4][256];
uint8_t packet[BYTES];

static void make_tables(void) {
  for (int i = 0; i < 256; i++) {
    uint32_t crc = i;
    for (int bit = 0; bit < 8; bit++)
      crc = crc & 1 ? crc >> 1 ^ 0xedb88320 : crc >> 1;
    tables[0][i] = crc;
  }
  for (int t = 1; t < 4; t++)
    for (int i = 0; i < 256; i++)
      tables[t][i] = tables[t - 1][i] >> 8 ^ tables[0][tables[t - 1][i] & 255];
}

static uint32_t crc32(uint32_t crc, const uint8_t *p, unsigned length) {
  crc = ~crc;
  for (; length >= 4; length -= 4, p += 4) {
    crc ^= p[0] | p[1] << 8 | p[2] << 16 | (uint32_t)p[3] << 24;
    crc = tables[3][crc & 255] ^ tables[2][crc >> 8 & 255] ^ tables[1][crc >> 16 & 255] ^ tables[0][crc >> 24];
  }
  while (length--)
    crc = crc >> 8 ^ tables[0][(crc ^ *p++) & 255];
  return ~crc;
}

int main(void) {
  make_tables();
  for (int i = 0; i < BYTES; i++)
    packet[i] = random16() >> 8;
  uint32_t crc = 0;
  for (int round = 0; round < 100; round++)
    crc = crc32(crc, packet, at_run_time(BYTES));
  check(crc);
  print_checksum();
}

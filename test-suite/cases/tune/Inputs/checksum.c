#include <stdint.h>

#ifndef PROMISE
#define PROMISE
#endif

static uint16_t mix(uint16_t sum, uint8_t byte, uint8_t salt) {
  if (byte & 1)
    return sum + (byte ^ salt);
  return sum ^ (uint16_t)byte << 8;
}

PROMISE uint16_t checksum(const uint8_t *bytes) {
  uint16_t sum = 0;
  for (uint8_t i = 0; i < 12; i++)
    sum = mix(sum, bytes[i], 0x5a);
  return sum;
}

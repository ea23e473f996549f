#include "filter.h"

uint8_t smoothed(uint8_t sample) {
  static uint16_t sum;
  for (uint8_t i = 0; i < 8; i++)
    sum += sample - sum / 4;
  return sum / 4;
}

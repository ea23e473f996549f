#include <stdint.h>

uint8_t smoothed(uint8_t sample);

#include <avr/io.h>
#include <takt.h>

#include "filter.h"

uint8_t in_sample = 90;
uint8_t twice(uint8_t);

TAKT_SINGLE_PATH uint8_t limited(uint8_t value) { return value > LIMIT ? LIMIT : value; }

int main(void) { return twice(limited(smoothed(in_sample))); }

// The slow operands of one floating-point routine rule out those of the next.
//
// WCET: smooth attiny85 atmega2560 -Os within=1.35 runs=300
// WCET: smooth atmega328p gcc -O0 -Os within=1.25 runs=300
// WCET: volts atmega328p gcc -Os within=1.02 runs=100
// WCET: clamped atmega328p -Os within=1.15 runs=100
// WCET: quotient atmega328p -Os within=1.02
// WCET: wave atmega328p gcc -Os within=1.2
//
// A loop that is too long to unroll gets no cycles back for the calls before it.
// WCET: decay atmega328p -Os -DLONG runs=2
//
// The worst path names a routine that starts inside another.
// RUN: avr-gcc -std=gnu11 -mmcu=atmega328p -Os %s -o %t && takt wcet %t smooth | FileCheck %s
// CHECK: {{^}}__floatsisf 1
// CHECK: {{^}}__subsf3 1
// CHECK: {{^}}__addsf3 1

#include <math.h>
#include <stdint.h>

#define APART __attribute__((noinline))

// avr-libc shifts this quotient 151 times.
float in_tiny = 0x1.fffffep-149f, in_huge = 0x1.fffffep127f;
float in_mean, in_gain;
int16_t in_sample;
uint8_t in_phase;
volatile float out;

APART float smooth(float mean, int16_t sample) { return mean + 0.1f * (sample - mean); }

// A multiple of 1/16 cannot cancel to its last bit.
APART float volts(uint16_t sample) { return (sample & 1023) * 0.3125f - 20.0f; }

APART float clamped(float gain) {
  if (!(fabsf(gain) > 0.5f && fabsf(gain) < 100.0f))
    return 0;
  return 1.0f / -gain * gain;
}

APART float quotient(float a, float b) { return a / b; }

APART float wave(uint8_t phase) { return sinf(phase * 0.0245f); }

APART float decay(float level) {
  for (uint16_t i = 0; i < 3000; i++)
    level = level * 0.75f + 1.0f;
  return level;
}

int main(void) {
  out = smooth(in_mean, in_sample);
  out = volts(in_sample);
  out = clamped(in_gain);
  out = quotient(in_tiny, in_huge);
#ifdef LONG
  out = decay(in_mean);
#else
  out = wave(in_phase);
#endif
  return 0;
}

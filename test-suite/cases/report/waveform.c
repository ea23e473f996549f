// Every gap of the waveform is as long as promised, and its cycles go to the right account.
// RUN: takt-cc -mmcu=atmega328p -Os %s -o alone; takt report alone -o alone.html
// RUN: bash %S/Inputs/text alone.html | FileCheck %s --check-prefix=ALONE
// RUN: takt-cc -mmcu=atmega328p -Os -g -DTHREADS %s -o both; takt report both -o both.html
// RUN: bash %S/Inputs/text both.html | FileCheck %s --check-prefix=BOTH --implicit-check-not='either thread'

#include <avr/io.h>
#include <takt.h>

// An `sbi` or a `cbi` takes two cycles, and nothing else needs doing in the first gap.
// ALONE: One way through the code, of 5 gaps
// ALONE: waveform.c:[[# @LINE + 13]]: an origin
// ALONE: waveform.c:[[# @LINE + 14]] after 1,000: 2 work, 998 idle
// ALONE: waveform.c:[[# @LINE + 11]] after 100:
// ALONE: I/O 0x05 bit 1
// ALONE: waveform.c:[[# @LINE + 11]]|1,000|3|2.0|998.0|

// The secondary gets most of a long gap.
// BOTH: Work is that of pulses, and recovered cycles run count.
// BOTH: waveform.c:[[# @LINE + 7]] after 1,000: {{[0-9]+}} work, {{[6-9][0-9][0-9]}} recovered,
TAKT_TIMED static void pulses(void) {
#pragma nounroll
  for (uint8_t i = 0; i < 3; i++) {
    takt_after(100);
    PORTB |= 2;
    takt_after(1000);
    PORTB &= ~2;
  }
}

volatile uint32_t total;

static void count(void) {
  while (PINC & 1)
    total += total >> 8 ^ PIND;
}

int main(void) {
#ifdef THREADS
  TAKT_INTEGRATE(pulses, count);
#else
  pulses();
#endif
}

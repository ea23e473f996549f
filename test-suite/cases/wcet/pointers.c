// A call through a pointer goes to the entries of a constant table, or else to any function whose
// address is taken. The slowest function here is taken only by an immediate.
// WCET: from_table atmega328p atmega2560 gcc -Os -g within=1.0
// WCET: from_table atmega328p gcc -O2 -gdwarf-4 within=1.0
// WCET: from_table atmega328p thumbv6m -Os -g within=1.0
// WCET: from_variable avr gcc -Os within=1.0
// WCET: from_variable atmega328p atmega2560 thumbv6m -O2 within=1.0
//
// RUN: avr-gcc -mmcu=atmega328p -Os -g %s -o %t
// RUN: takt wcet %t from_table | not grep 'the pointer leads'
// RUN: takt wcet %t from_variable | FileCheck %s
// CHECK: the pointer leads to a function whose address seems to be taken: short_job, long_job{{$}}
#include <stdint.h>

uint8_t in_choice;
volatile uint8_t port;

static void short_job(void) { port = 1; }
static void middle_job(void) { port = 1, port = 2, port = 3; }
static void long_job(void) { port++, port++, port++, port++; }

static void (*const jobs[2])(void) = {short_job, middle_job};
static void (*volatile hook)(void) = short_job;

__attribute__((noinline)) void from_table(uint8_t choice) {
  jobs[choice & 1]();
  port = 0;
}

__attribute__((noinline)) void from_variable(void) { hook(); }

int main(void) {
  from_table(in_choice);
  if (in_choice & 2)
    hook = long_job;
  from_variable();
  return 0;
}

// The search tries partitions in which LLVM's allocator would never give up on the secondary's division.
//
// RUN: takt-cc -mmcu=atmega328p -Os %s -o %t
// RUN: takt verify %t | FileCheck %s
// CHECK: after 200 cycles

#include <avr/io.h>
#include <takt.h>

static TAKT_QUEUE(uint16_t, 4) requests, answers;
uint16_t right, wrong;

static void bus(void) {
  for (uint16_t n = 0, answer;; n++) {
    while (!takt_queue_put(requests, n)) {}
    while (!takt_queue_get(answers, &answer)) {}
    if (answer == n * 31 / 7)
      right++;
    else
      wrong++;
    takt_start();
    PORTB = 1;
    for (uint8_t i = 0; i < 16; i++, answer >>= 1) {
      takt_after(200);
      PORTB = answer & 1;
    }
  }
}

static void divide(void) {
  for (uint16_t n;;)
    if (takt_queue_get(requests, &n))
      while (!takt_queue_put(answers, n * 31 / 7)) {}
}

int main(void) { TAKT_INTEGRATE(bus, divide); }

// The secondary runs while a receiver waits, or the compiler says that it cannot. A polling server keeps
// its latency beside another secondary.
//
// RUN: takt-cc -mmcu=atmega328p -Os -DBIT=64 -Werror %s -o %t
// RUN: takt-cc -mmcu=atmega328p -Os -DBIT=16 %s -o %t 2>&1 | FileCheck %s --check-prefix=DEAF
// DEAF: waits.c:22:{{.*}} warning: the secondary does not run while this loop waits
//
// RUN: takt-cc -mmcu=atmega328p -Os -DBIT=200 -DSERVER %s -o %t
// RUN: takt verify %t | FileCheck %s --check-prefix=SERVER
// SERVER: poll of server 0 comes round within {{[0-9]+}} cycles, of 6000 allowed

#include <avr/io.h>
#include <takt.h>

volatile uint8_t data;
volatile uint32_t rounds;
uint16_t seen;

static void receive(void) {
  for (;;) {
    uint8_t byte = 0;
    while (PINB & 1) {}
    takt_start();
    (void)PINB;
    for (uint8_t i = 0; i < 8; i++) {
      takt_after(BIT);
      byte = byte >> 1 | PINB << 7;
    }
    data = byte;
  }
}

static void count(void) {
  for (;;)
    rounds++;
}

#ifdef SERVER
static void serve(void) {
  for (;;) {
    takt_latency(6000);
    if (PIND & 1)
      seen++;
  }
}

int main(void) { TAKT_INTEGRATE(receive, serve, count); }
#else
int main(void) { TAKT_INTEGRATE(receive, count); }
#endif

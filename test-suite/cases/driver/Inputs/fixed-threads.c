#include <avr/io.h>
#include <takt.h>

volatile uint16_t up, down;

TAKT_TIMED static void blink(void) {
  for (;;) {
    takt_after(100);
    PINB = 1;
  }
}

static void count_up(void) {
  for (;;)
    up++;
}

static void count_down(void) {
  for (;;)
    down--;
}

int main(void) { TAKT_INTEGRATE(blink, count_up, count_down); }

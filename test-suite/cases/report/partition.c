// The heat map has a cell for each partition that `takt partition` rates.
// RUN: takt partition --json -- takt-cc -mmcu=atmega328p -Os %s > study.json
// RUN: takt report study.json -o page.html
// RUN: test $(grep -o '<rect class="v[0-7]"' page.html | wc -l) = $(grep '"feasible"' study.json | tr -dc 0-9)
// RUN: test $(grep -o '<rect ' page.html | wc -l) = 7560
// RUN: test $(grep -o 'class="ring"' page.html | wc -l) = 2
// RUN: best=$(grep -A1 '"best": {' study.json | grep -o -- '-ftakt[^"]*'); \
// RUN:   grep -q "<rect class=\"v0\"[^>]*><title>${best#*=}: " page.html; \
// RUN:   bash %S/Inputs/text page.html | FileCheck %s -DBEST=$best

// CHECK: toggle, count
// CHECK: rank 1|{{.*}}|[[BEST]]|
// CHECK: quick search|
// CHECK: count|pointer|

#include <avr/io.h>
#include <takt.h>

static void toggle(void) {
  for (;;) {
    takt_after(60);
    PINB = 1;
  }
}

static void count(void) {
  for (uint8_t i = 0;; i++)
    PORTD = i;
}

int main(void) { TAKT_INTEGRATE(toggle, count); }

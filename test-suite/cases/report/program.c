// The page of an AVR program has the figures of `takt wcet`, and follows its worst path.
// RUN: takt-cc -mmcu=atmega328p -Os -g %s -o %t
// RUN: takt report %t -o page.html --clock 1MHz
// RUN: takt wcet %t filter --json > wcet; figure() { grep -m1 "\"$1\"" wcet | tr -dc 0-9; }; \
// RUN:   bash %S/Inputs/text page.html | FileCheck %s \
// RUN:     -DBEST=$(figure bcet_cycles) -DWORST=$(figure wcet_cycles) -DSTACK=$(figure stack_bytes)

// The block of the cheap arm is the only one off the worst path.
// RUN: takt report %t --function filter -o one.html
// RUN: grep -zo '<g class="" transform[^>]*><title>[^<]*' one.html > off; test $(grep -ac '<g' off) = 1; grep -aq sts off
// RUN: grep -q '<g class="worst"><title>taken 3 times' one.html
// RUN: not grep -q clamp one.html

// It needs no other file, and no source text becomes markup.
// RUN: not grep -qiE '<script|<link|src=|https?:|url\(|href="[^#]' <(sed 's/&lt;.*&gt;//' page.html)

// A source that is newer than the program may not match it.
// RUN: touch -d 2001-01-01 %t; takt report %t -o /dev/stdout | grep -c 'changed since the link'

#include <takt.h>

volatile unsigned char in[4], out;

__attribute__((noinline)) static void slow(void) { __asm__ volatile("nop\n nop\n nop\n nop\n nop\n nop"); }

TAKT_SINGLE_PATH int clamp(int value, int limit) { return value > limit ? limit : value; }

// CHECK: 2 of 2 guarantees hold
// CHECK: filter|program.c:[[# @LINE + 12]]|[[BEST]]|[[WORST]]||[[WORST]].00 µs|[[STACK]]|500|deadline holds
// CHECK: clamp|{{.*}}|single path holds
// CHECK: Where the worst case is spent
// CHECK: slow|40|
// CHECK: |[[# @LINE + 7]]| // &lt;script&gt;alert(&quot;&amp;&quot;)&lt;/script&gt;|
// CHECK: %|[[# @LINE + 8]]| slow();|{{.*}} call 0x{{[0-9a-f]+}} 4× 16
// CHECK-NEXT: → slow
// CHECK: |[[# @LINE + 8]]| out = 7;| {{[0-9a-f]+ sts 0x[0-9a-f]+, r[0-9]+$}}
TAKT_DEADLINE(500) __attribute__((noinline)) void filter(void) {
#pragma nounroll
  for (unsigned char i = 0; i < 4; i++) {
    // <script>alert("&")</script>
    if (in[i])
      slow();
    else
      out = 7;
  }
}

int main(void) {
  filter();
  return clamp(in[0], out);
}

// Markers and flow restrictions are read from the source of a program from avr-gcc.
// WCET: once atmega328p gcc -O0 -Os -g within=1.05
// WCET: once atmega328p gcc -O1 -gdwarf-4 within=1.05
// WCET: in_loop atmega328p gcc -O0 -Os -g within=1.1
// WCET: total atmega328p gcc -O0 -Os -O2 -g within=1.2
// WCET: merged atmega328p gcc -O0 -Os -O2 -g within=1.8
//
// RUN: avr-gcc -mmcu=atmega328p -Os -g %s -o %t
// RUN: not takt wcet %t once --ignore-pragmas
// RUN: not takt wcet %t in_open_loop | FileCheck %s --check-prefix=OPEN
// RUN: not takt wcet %t in_macro | FileCheck %s --check-prefix=OPEN
// RUN: not takt wcet %t skipped
// OPEN: note: this flow restriction was not used (a loop around the marker
#include <stdint.h>

#define APART __attribute__((noinline))
#define THRICE for (uint8_t i = 0; i < 3; i++)

struct node { const struct node *left, *right; };
static const struct node leaf, pair = {&leaf, &leaf}, tree = {&pair, &pair};
static const struct node *volatile root = &tree;
static volatile uint8_t port, text[] = "ab\0cdefg\0h", *volatile start = text;

APART static void walk(const struct node *node) {
  if (!node)
    return;
  walk(node->left);
  walk(node->right);
  port = 1;
}

APART void once(void) {
#pragma marker first
  walk(root);
#pragma flowrestriction 1*walk <= 15*first
  port = 0;
}

APART void in_loop(void) {
#pragma loopbound min 3 max 3
  for (uint8_t i = 0; i < 3; i++) {
#pragma marker each
    walk(root);
  }
#pragma flowrestriction 1*walk <= 15*each
  port = 0;
}

APART void total(const volatile uint8_t *p) {
#pragma flowrestriction 1*letter <= 8*total
  for (uint8_t word = 0; word < 3; word++) {
    port = word;
    while (*p++) {
#pragma marker letter
      port = 2;
    }
  }
}

// Both loops start at one instruction.
APART void merged(const volatile uint8_t *p) {
#pragma loopbound min 2 max 2
  do {
#pragma loopbound min 3 max 6
    do {
      port = 3;
    } while (*p++);
  } while (*p != 'h');
}

void in_open_loop(void) {
  for (uint8_t i = 0; i < 3; i++) {
#pragma marker open
    walk(root);
  }
#pragma flowrestriction 1*walk <= 15*open
}

void in_macro(void) {
  THRICE {
#pragma marker hidden
    walk(root);
  }
#pragma flowrestriction 1*walk <= 15*hidden
}

void skipped(void) {
#pragma flowrestriction 1*seldom <= 2*skipped
  while (port) {
    if (*start)
      continue;
#pragma marker seldom
    port = 4;
  }
}

int main(void) {
  once();
  in_loop();
  total(start);
  merged(start);
  return 0;
}

// The record of a timed function in each kind of link, and the cost of a load on each core.
// RUN: takt-cc -mmcu=atmega328p -fintegrated-as -I%S/Inputs -DLOADS=6 -c %s -o timed.o
// RUN: takt-cc -mmcu=atmega328p -Wl,--gc-sections timed.o -o %t
// RUN: takt verify %t | FileCheck %s --implicit-check-not=unused --implicit-check-not=RAM
// RUN: takt verify %t loads | FileCheck %s --implicit-check-not='single path'
// RUN: takt verify %t main | FileCheck %s --check-prefix=MAIN --implicit-check-not=gap
// RUN: takt wcet %t loads --json | FileCheck %s --check-prefix=BOUND
// CHECK: loads: 1 gap holds
// MAIN: main: single path holds
// BOUND: "wcet_cycles": 11

// RUN: takt-cc -mmcu=atmega328p -Wl,--gc-sections -s timed.o -o stripped
// RUN: not takt-cc -mmcu=atmega328p -Wl,--no-gc-sections -s timed.o -o stripped 2>&1 | FileCheck %s --check-prefix=KEPT
// RUN: test ! -e stripped
// RUN: takt-cc -mmcu=atmega328p -r -s -nostdlib timed.o -o part.o
// RUN: not takt-cc -mmcu=atmega328p -Wl,--no-gc-sections part.o -o whole 2>&1 | FileCheck %s --check-prefix=KEPT
// KEPT: unused: timing FAILS

// On AVRxm, `lds` takes 3 cycles from RAM and 2 from a port.
// RUN: takt-cc -mmcu=atxmega32a4 -fintegrated-as -I%S/Inputs -DLOADS=7 -Wl,--gc-sections %s -o %t
// RUN: takt verify %t | FileCheck %s --check-prefixes=CHECK,XMEGA
// XMEGA: assumed: pointers lead to internal RAM
#include "timed.h"

timed loads
  origin $ out PORT, r1
  lds r24, variable
  ld r24, Z
  after LOADS $ lds r24, 0xc0
  ret
done loads

timed unused
  origin $ out PORT, r1
  after 2 $ out PORT, r1
  ret
done unused

.text
.globl main
main:
  rjmp loads

.comm variable, 1

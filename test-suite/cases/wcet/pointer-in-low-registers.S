// `ldi` cannot load r14 and r15, so both bytes of an address pass through one other register.
// RUN: takt-cc -mmcu=atmega328p %s -o %t && takt wcet %t choose | FileCheck %s
// CHECK: worst case 26 cycles

.macro function name
  .global \name
  .type \name, @function
\name:
.endm

.macro load target
  ldi r19, pm_lo8(\target)
  mov r14, r19
  ldi r19, pm_hi8(\target)
  mov r15, r19
.endm

function quick
  ret
  .size quick, . - quick

function slow
  nop
  ret
  .size slow, . - slow

function choose
  load quick
  tst r24
  breq 2f
1:
  movw r30, r14
  icall
  ret
2:
  load slow
  rjmp 1b
  .size choose, . - choose

function main
  rjmp choose
  .size main, . - main

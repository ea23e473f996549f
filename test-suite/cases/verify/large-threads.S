// 64 gaps of thousands of segments, which start at any of 300 points and hold a server's polls.
// Unrolled, they would be far beyond the verifier's limit.
// RUN: takt-cc %{atmega328p} -nostdlib -fintegrated-as -I%S/Inputs %s -o %t
// RUN: takt verify %t | FileCheck %s
// CHECK: threads: 64 gaps hold
// CHECK: poll of server 0 comes round within 60 cycles
#include "timed.h"

.macro enter state
  follow $ ldi r22, \state
  follow $ ldi r20, lo8(5000 + 100 * \state)
  follow $ ldi r21, hi8(5000 + 100 * \state)
  resume $ ret
.endm

.macro after_number cycles
  .noaltmacro
  after \cycles
.endm

// Goes to the access for the state in r22, in 4 cycles for each of its bits.
.macro dispatch bit, state
  .if \bit < 0
  .set cycles, 25 * (5000 + 100 * \state) + 35
  .altmacro
  after_number %cycles
  out PORT, r1
  enter ((\state + 1) & 63)
  .else
  sbrc r22, \bit
  rjmp .Lset\@
  rjmp .Lclear\@
.Lclear\@:
  dispatch (\bit - 1), \state
.Lset\@:
  nop
  dispatch (\bit - 1), (\state + (1 << \bit))
  .endif
.endm

// It takes 25 cycles, with the jump to it.
.macro segment
  serve 0, 62 $ lds r18, 0x100
  .rept 3
  lsr r18
  brcs 1f
  nop
1: sbrc r18, 3
  inc r19
  .endr
  inc r19
  follow $ subi r20, 1
  follow $ sbci r21, 0
  brne 2f
  suspend $ call primary
2:
.endm

timed threads, true
  cli
  suspend $ call start
again:
  .rept 300
  jmp 3f
3: segment
  .endr
  jmp again + 4
start:
  origin $ out PORT, r1
  enter 0
primary:
  dispatch 5, 0
done threads

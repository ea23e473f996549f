// Gaps that hold. tests/verifier/gaps.rs confirms them in simavr.
// RUN: takt-cc %{atmega328p} -g -fintegrated-as -I%S/Inputs %s -o %t
// RUN: takt verify %t | FileCheck %s
#include "timed.h"

// CHECK-LABEL: branches: 3 gaps hold
timed branches
  origin $ out PORT, r24        // CHECK-NEXT: gaps.S:[[#@LINE]]: origin
1: sbrc r24, 0
  rjmp 2f
  nop
  nop
  nop
  rjmp 3f
2: lds r18, in_bits
  rjmp 3f
3: lsr r24
  after 9 $ out PORT, r24       // CHECK-NEXT: gaps.S:[[#@LINE]]: after 9 cycles
  sbrs r24, 1
  sts scratch, r24
  after 5 $ sbi PORT, 1         // CHECK-NEXT: gaps.S:[[#@LINE]]: after 5 cycles
  tst r24
  breq 4f
  nop
  nop
4: within 4, 5 $ in r18, PIN    // CHECK-NEXT: gaps.S:[[#@LINE]]: after 4 to 5 cycles
  ret                           // CHECK-NEXT: assumed: no interrupt is served in a gap
done branches

// A loop without a bound, and time of any length where no gap is open.
// CHECK-LABEL: endless: 2 gaps hold
timed endless, true
  in r17, SREG
  cli
1: call helper
  origin $ out PORT, r1
  nop
2: nop
  after 3 $ out PORT, r24
  lsr r24
  brcs 3f
  breq 4f
  origin $ out PORT, r24
  nop
  nop
  after 3 $ out PORT, r1
  rjmp 1b
3: origin $ out PORT, r24
  nop
  rjmp 5f
5: brne 1b
4: out SREG, r17
  ret                           // CHECK: assumed: a called function leaves the I flag as it was
done endless

// CHECK-LABEL: delays: 4 gaps hold
timed delays, true
  cli
  origin $ out PORT, r1
  follow $ ldi r31, 0
1: follow $ dec r31
  brne 1b
  after 769 $ out PORT, r1
  push r31
  push r30
  in r31, SREG
  push r31
  follow $ ldi r31, lo8(270)
  follow $ ldi r30, hi8(270)
1: follow $ subi r31, 1
  follow $ sbci r30, 0
  brne 1b
  pop r31
  out SREG, r31
  pop r30
  pop r31
  after 1096 $ out PORT, r1
  // The inner loop borrows the counter of the outer one, between its step and its test.
  follow $ ldi r18, 20
1: follow $ dec r18
  push r18
  in r18, SREG
  push r18
  follow $ ldi r18, 10
2: follow $ dec r18
  brne 2b
  pop r18
  out SREG, r18
  pop r18
  sbrc r24, 0
  mov r19, r24
  brne 1b
  after 901 $ out PORT, r1
  follow $ ldi r26, lo8(260)
  follow $ ldi r27, hi8(260)
1: follow $ sbiw r26, 1
  breq 2f
  nop
  rjmp 1b
2: after 1561 $ out PORT, r1
  ret
done delays

// Guest code fires on one round of a counted loop.
// CHECK-LABEL: guarded: 2 gaps hold
timed guarded
  follow $ ldi r18, 20
  follow $ mov r0, r18
  follow $ ldi r19, 7
  origin $ out PORT, r1
1: follow $ dec r19
  brne 2f
  nop
  after 40 $ out PORT, r1
2: follow $ dec r0
  brne 1b
  after 81 $ out PORT, r1
  ret
done guarded

// The source asks for 5 + 4 * r24 cycles.
// CHECK-LABEL: computed: 1 gap holds
timed computed
  origin $ out PORT, r1
  rjmp 2f
1: credit 4 $ nop
2: subi r24, 1
  brcc 1b
  after 5 $ out PORT, r1
  ret
done computed

// The secondary runs one segment while the primary waits, then 300 and 2 in its gaps.
// CHECK-LABEL: threads: 2 gaps hold
timed threads, true
  cli
  follow $ ldi r22, 0
  suspend $ rcall 8f
1: lds r18, in_bits
  sbrc r18, 0
  inc r19
2: follow $ subi r20, 1
  follow $ sbci r21, 0
  brne 3f
  suspend $ rcall 8f
3: inc r19
  sts scratch, r19
  nop
  follow $ subi r20, 1
  follow $ sbci r21, 0
  brne 4f
  suspend $ rcall 8f
4: sbrc r19, 2
  rjmp 41f
  nop
41: nop
  follow $ subi r20, 1
  follow $ sbci r21, 0
  brne 1b
  suspend $ rcall 8f
  nop
  nop
  nop
  nop
  follow $ subi r20, 1
  follow $ sbci r21, 0
  brne 1b
  suspend $ rcall 8f
  rjmp 42f
42: rjmp 2b

8: sbrc r22, 0
  rjmp 6f
  sbrc r22, 1
  rjmp 7f
  wait 24 $ lsr r24             // CHECK-DAG: gaps.S:[[#@LINE]]: wait comes round within
  breq 5f
  follow $ ldi r20, 1
  follow $ ldi r21, 0
  resume $ ret
5: origin $ out PORT, r1
  follow $ ldi r22, 1
  follow $ ldi r20, lo8(300)
  follow $ ldi r21, hi8(300)
  resume $ ret
6: after 2413 $ out PORT, r1
  follow $ ldi r22, 2
  follow $ ldi r20, 2
  follow $ ldi r21, 0
  resume $ ret
7: after 31 $ out PORT, r1
  pop r0
  pop r0
  ret                           // CHECK: assumed: a return that resumes a thread
done threads

// The secondary polls in one loop, and then idles. The primary returns whenever it likes.
// CHECK-LABEL: dismissed:
timed dismissed
  suspend $ rcall 3f
1: serve 0, 15 $ lsr r24        // CHECK: gaps.S:[[#@LINE]]: poll of server 0 comes round within 14 cycles
  breq 2f
  suspend $ rcall 3f
  rjmp 1b
2: dismiss 0 $ nop
4: suspend $ rcall 3f
  rjmp 4b
3: sbis PIN, 0
  rjmp 5f
  nop
  resume $ ret
5: pop r0
  pop r0
  call helper
  ret
done dismissed

// The secondary is suspended twice while r18 holds its flags, and once while it holds something else.
// CHECK-LABEL: saved_flags: 1 gap holds
timed saved_flags, true
  in r17, SREG
  cli
  suspend $ rcall 2f
  in r18, SREG
  suspend $ rcall 3f
  nop
  suspend $ rcall 3f
  out SREG, r18
  suspend $ rcall 3f
  ldi r18, 0xff
  suspend $ rcall 3f
  nop
  suspend $ rcall 4f
2: origin $ out PORT, r1
  resume $ ret
3: within 9, 11 $ out PORT, r1
  sbis PIN, 0
  rjmp 4f
  resume $ ret
4: pop r0
  pop r0
  out SREG, r17
  ret
done saved_flags

.text
helper:
  ret

.globl main
main:
  push r17
  .irp function, branches, endless, delays, guarded, computed, threads, dismissed, saved_flags
  lds r24, in_bits
  call \function
  .endr
  pop r17
  ret

.comm in_bits, 1
.comm scratch, 1

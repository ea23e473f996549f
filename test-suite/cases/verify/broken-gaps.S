// Each way in which timed code can fail. The driver keeps no such program.
// RUN: not takt-cc %{atmega328p} -g -nostdlib -fintegrated-as -I%S/Inputs %s -o %t 2>&1 | FileCheck %s
// RUN: test ! -e %t
#include "timed.h"

// CHECK-LABEL: late: timing FAILS
timed late
  origin $ out PORT, r1          // CHECK-DAG: .S:[[#@LINE]]: from `out
  brcs 1f                        // CHECK-DAG: .S:[[#@LINE]]: not taking `br
  nop
  nop
1: after 3 $ out PORT, r1        // CHECK-DAG: .S:[[#@LINE]]: error: this access completes 4 cycles after the last, but 3 are promised
  ret
done late

// CHECK-LABEL: early: timing FAILS
timed early
  origin $ out PORT, r1          // CHECK-DAG: .S:[[#@LINE]]: from
  sbrs r24, 0                    // CHECK-DAG: .S:[[#@LINE]]: taking `sbrs
  lpm
  within 4, 9 $ out PORT, r1     // CHECK-DAG: .S:[[#@LINE]]: error: this access completes 3 cycles after the last, but 4 to 9 are promised
  ret
done early

// CHECK-LABEL: second_round: timing FAILS
timed second_round
  origin $ out PORT, r1
1: after 1 $ out PORT, r1        // CHECK-DAG: .S:[[#@LINE]]: error: this access completes 3 cycles after the last, but 1 is promised
  brne 1b                        // CHECK-DAG: .S:[[#@LINE]]: taking
  ret
done second_round

// CHECK-LABEL: waits: timing FAILS
timed waits
  origin $ out PORT, r1
1: sbis PIN, 0                   // CHECK-DAG: .S:[[#@LINE]]: round a loop of unknown count through
  rjmp 1b
  within 0, 1000 $ out PORT, r1  // CHECK-DAG: .S:[[#@LINE]]: error: this access has no fixed distance from the last
  ret
done waits

// CHECK-LABEL: calls: timing FAILS
timed calls
  origin $ out PORT, r1
  rcall late                     // CHECK-DAG: .S:[[#@LINE]]: for an unknown time in
  within 0, 1000 $ out PORT, r1  // CHECK-DAG: .S:[[#@LINE]]: error: this access has no fixed distance
  ret
done calls

// CHECK-LABEL: long_delay: timing FAILS
timed long_delay
  origin $ out PORT, r1
  follow $ ldi r24, 0
  follow $ ldi r25, 0
1: follow $ sbiw r24, 1
  brne 1b
  after 262145 $ out PORT, r1    // CHECK-DAG: .S:[[#@LINE]]: error: this access completes 262146 cycles after
  ret
done long_delay

// CHECK-LABEL: lost_counter: timing FAILS
timed lost_counter
  origin $ out PORT, r1
  follow $ ldi r24, 100
1: eor r24, r22
  follow $ dec r24
  brne 1b
  after 401 $ out PORT, r1       // CHECK-DAG: .S:[[#@LINE]]: error: this access has no fixed distance
  ret
done lost_counter

// CHECK-LABEL: stored_counter: timing FAILS
timed stored_counter
  origin $ out PORT, r1
  follow $ ldi r24, 100
  sts 24, r22
1: follow $ dec r24
  brne 1b
  after 303 $ out PORT, r1       // CHECK-DAG: .S:[[#@LINE]]: error: this access has no fixed distance
  ret
done stored_counter

// CHECK-LABEL: leaves_early: timing FAILS
timed leaves_early
  origin $ out PORT, r1
  follow $ ldi r24, 100
1: sbic PIN, 0                   // CHECK-DAG: .S:[[#@LINE]]: not taking
  rjmp 2f
  follow $ dec r24
  brne 1b
2: after 501 $ out PORT, r1      // CHECK-DAG: .S:[[#@LINE]]: error: this access completes 5 cycles after
  ret
done leaves_early

// CHECK-LABEL: uneven_rounds: timing FAILS
timed uneven_rounds
  origin $ out PORT, r1
  follow $ ldi r24, 100
1: sbic PIN, 0
  sbi PORT, 1
  follow $ dec r24
  brne 1b
  within 501, 600 $ out PORT, r1 // CHECK-DAG: .S:[[#@LINE]]: error: this access completes 601 cycles after
  ret
done uneven_rounds

// CHECK-LABEL: small_credit: timing FAILS
timed small_credit
  origin $ out PORT, r1
1: credit 2 $ dec r24
  brne 1b
  after 1 $ out PORT, r1         // CHECK-DAG: .S:[[#@LINE]]: error: this access has no fixed distance
  ret
done small_credit

// CHECK-LABEL: large_credit: timing FAILS
timed large_credit
  origin $ out PORT, r1
  credit 2 $ nop
  after 1 $ out PORT, r1         // CHECK-DAG: .S:[[#@LINE]]: error: this access completes 2 cycles after the last, but 1 is promised, plus 2 computed
  ret
done large_credit

// CHECK-LABEL: masks_late: timing FAILS
timed masks_late, true
  origin $ out PORT, r1
  cli                            // CHECK-DAG: .S:[[#@LINE]]: with the I flag not known to be clear before `cli`
  after 2 $ out PORT, r1         // CHECK-DAG: .S:[[#@LINE]]: error: interrupts may be on in the gap before this access
  ret
done masks_late

// CHECK-LABEL: restores_early: timing FAILS
timed restores_early, true
  in r0, SREG
  cli
  origin $ out PORT, r1
  sts SREG + 0x20, r0
  after 3 $ out PORT, r1         // CHECK-DAG: .S:[[#@LINE]]: error: interrupts may be on
  ret
done restores_early

// CHECK-LABEL: uneven_segment: timing FAILS
timed uneven_segment
  suspend $ rcall 2f
1: nop
  suspend $ rcall 3f
  rjmp 1b                        // CHECK-DAG: .S:[[#@LINE]]: resuming at `rjmp
2: origin $ out PORT, r1
  resume $ ret
3: after 9 $ out PORT, r1        // CHECK-DAG: .S:[[#@LINE]]: error: this access completes 11 cycles after
  ret
done uneven_segment

// CHECK-LABEL: slow_wait: timing FAILS
timed slow_wait
1: wait 3 $ sbic PIN, 0          // CHECK-DAG: .S:[[#@LINE]]: error: this wait may come round only after 4 cycles, but at most 3
  ret
  rjmp 1b
  ret
done slow_wait

// CHECK-LABEL: stuck_wait: timing FAILS
timed stuck_wait
1: wait 100 $ sbic PIN, 0        // CHECK-DAG: .S:[[#@LINE]]: error: nothing bounds when this wait comes round
2: rjmp 2b
  rjmp 1b
  ret
done stuck_wait

// CHECK-LABEL: slow_server: timing FAILS
timed slow_server
1: serve 0, 6 $ nop
  serve 1, 5 $ nop               // CHECK-DAG: .S:[[#@LINE]]: error: this poll of server 1 may come round only after 6 cycles
  release $ lds r0, 0x100
  rjmp 1b
  ret
done slow_server

// CHECK-LABEL: other_dismissed: timing FAILS
timed other_dismissed
1: serve 0, 9 $ sbic PIN, 0      // CHECK-DAG: .S:[[#@LINE]]: error: nothing bounds when this poll of server 0
  rjmp 1b
  dismiss 1 $ nop
2: rjmp 2b
done other_dismissed

// CHECK-LABEL: slow_turns: timing FAILS
timed slow_turns
1: serve 0, 16 $ nop             // CHECK-DAG: .S:[[#@LINE]]: error: this poll of server 0 may come round only after 17 cycles
  suspend $ rcall 2f
  suspend $ rcall 2f
  rjmp 1b
2: resume $ ret
done slow_turns

// The copy is from before the masking.
// CHECK-LABEL: saved_early: timing FAILS
timed saved_early, true
  in r18, SREG
  suspend $ rcall 1f
  out SREG, r18
  suspend $ rcall 2f
1: cli
  origin $ out PORT, r1
  nop
  resume $ ret
2: within 0, 99 $ out PORT, r1   // CHECK-DAG: .S:[[#@LINE]]: error: interrupts
  ret
done saved_early

// The primary overwrites the copy.
// CHECK-LABEL: saved_spoilt: timing FAILS
timed saved_spoilt, true
  cli
  in r18, SREG
  suspend $ rcall 1f
  out SREG, r18
  suspend $ rcall 2f
1: cli
  origin $ out PORT, r1
  in r18, PIN
  resume $ ret
2: within 0, 99 $ out PORT, r1   // CHECK-DAG: .S:[[#@LINE]]: error: interrupts
  ret
done saved_spoilt

// CHECK-LABEL: no_access: timing FAILS
timed no_access
  origin $ nop                   // CHECK-DAG: .S:[[#@LINE]]: error: this is recorded as a timed access
  ret
done no_access

// CHECK-LABEL: no_switch: timing FAILS
timed no_switch
  suspend $ nop                  // CHECK-DAG: .S:[[#@LINE]]: error: this is recorded as a switch of threads
  ret
done no_switch

// CHECK-LABEL: indirect: timing FAILS
timed indirect
  ijmp                           // CHECK-DAG: .S:[[#@LINE]]: error: the target of this jump is not known
  ret
done indirect

// CHECK-LABEL: escapes: timing FAILS
timed escapes
  rjmp late + 2                  // CHECK-DAG: .S:[[#@LINE]]: error: this leads out of the function
  ret
done escapes

// CHECK-LABEL: garbage: timing FAILS
timed garbage
  .word 0xffff                   // CHECK-DAG: error: there is no valid instruction here
  ret
done garbage

// CHECK: a guarantee does not hold

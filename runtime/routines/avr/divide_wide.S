/* Restoring division of r25:r18 by r17:r10, as in divide.S but two bytes of the dividend at a time. No registers are
 * left for a trial difference, so each round compares first and then subtracts under skips. The remainder grows
 * through X, Z, Y and r9:r8. */

#include "common.h"

.macro shift_in left, right, more:vararg
    rol \left
    .ifnb \more
        shift_in \more
    .endif
.endm

/* Turns high:low from dividend into quotient. `pairs` has each byte of the remainder so far with that of the divisor.
 * `nought` holds zero, and `beyond` is zero if the divisor has no more bytes. r0 carries a round's borrow into the next,
 * and r1 counts. */
.macro divide_word low, high, nought, beyond, pairs:vararg
    bld r1, 4
1:  lsl r0
    rol \low
    rol \high
    shift_in \pairs
    along_bytes 0, cp, cpc, \pairs
    .ifnb \beyond
        cpc \nought, \beyond
    .endif
    sbc r0, r0
    along_bytes 1, sub, sbc, \pairs
    dec r1
    brne 1b
    lsl r0
    rol \low
    rol \high
    com \low
    com \high
.endm

.macro any_of result, first, others:vararg
    mov \result, \first
    .irp byte, \others
        or \result, \byte
    .endr
.endm

/* The two highest bytes of the remainder serve as `nought` and `beyond` until they are needed. */
.macro divide_64
    .irp byte, r8, r9, r28, r29
        push \byte
    .endr
    clr xl
    clr xh
    .irp pair, zl, r28, r8
        movw \pair, xl
    .endr
    set
    clr r0 /* what it holds is shifted out again, but would hide from the verifier that a result is public */
    any_of r9, r12, r13, r14, r15, r16, r17
    divide_word r24, r25, r8, r9, xl, r10, xh, r11
    any_of r9, r14, r15, r16, r17
    divide_word r22, r23, r8, r9, xl, r10, xh, r11, zl, r12, zh, r13
    any_of r9, r16, r17
    divide_word r20, r21, r8, r9, xl, r10, xh, r11, zl, r12, zh, r13, r28, r14, r29, r15
    clr r9
    divide_word r18, r19, , , xl, r10, xh, r11, zl, r12, zh, r13, r28, r14, r29, r15, r8, r16, r9, r17
    clear_counter
.endm

.macro restore_and_return
    .irp byte, r29, r28, r9, r8
        pop \byte
    .endr
    ret
.endm

ROUTINE udiv64
    divide_64
    restore_and_return

ROUTINE urem64
    divide_64
    movw r18, xl
    movw r20, zl
    movw r22, r28
    movw r24, r8
    restore_and_return

/* Division for ordinary code. Its time depends on the operands: it passes over each byte of the quotient that is zero.
 * The quotient is returned in the upper half and the remainder in the lower. */

#include "common.h"

.macro negate_16 low, high
    neg \high
    neg \low
    sbc \high, zero
.endm

.macro negate_a
    com a3
    com a2
    com a1
    neg a0
    sbci a1, -1
    sbci a2, -1
    sbci a3, -1
.endm

/* a by r21:r20, with the remainder in r19:r18. The bytes of a take turns in a0. */
.macro divide_by_16
    clr r18
    clr r19
    ldi xl, 4
1:  mov r0, a3
    mov a3, a2
    mov a2, a1
    mov a1, a0
    mov a0, r0
    cp a0, r20
    cpc r18, r21
    cpc r19, zero
    brsh 2f
    mov r19, r18
    mov r18, a0
    clr a0
    rjmp 6f
2:  ldi xh, 8
3:  lsl a0
    rol r18
    rol r19
    brcs 4f
    cp r18, r20
    cpc r19, r21
    brlo 5f
4:  sub r18, r20
    sbc r19, r21
    inc a0
5:  dec xh
    brne 3b
6:  dec xl
    brne 1b
.endm

/* r25:r24 by r23:r22. */
ROUTINE quick_udivmod16
    clr xl
    clr xh
    ldi r21, 16
    cp r25, r22
    cpc zero, r23
    brsh 1f
    mov xl, r25
    mov r25, r24
    clr r24
    ldi r21, 8
1:  lsl r24
    rol r25
    rol xl
    rol xh
    cp xl, r22
    cpc xh, r23
    brlo 2f
    sub xl, r22
    sbc xh, r23
    inc r24
2:  dec r21
    brne 1b
    movw r22, xl
    ret

ROUTINE quick_udivmod32_by_16
    divide_by_16
    ret

ROUTINE quick_sdivmod32_by_16
    bst a3, 7
    mov zl, a3
    eor zl, r21
    brtc 7f
    negate_a
7:  tst r21
    brpl 8f
    negate_16 r20, r21
8:  divide_by_16
    brtc 7f
    negate_16 r18, r19
7:  if_clear zl, 7, ret
    negate_a
    ret

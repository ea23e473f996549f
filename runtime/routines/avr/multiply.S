/* Multiplication: from the products of single bytes where there is a multiplier, and otherwise a bit at a time. */

#include "common.h"

/* Adds the product of two bytes to a number; `nought` is a register that holds zero. */
.macro add_product left, right, nought, low, high, higher:vararg
    mul \left, \right
    add \low, r0
    adc \high, r1
    .ifnb \higher
        .irp byte, \higher
            adc \byte, \nought
        .endr
    .endif
.endm

/* Adds the byte products of one column to a sum of three bytes, whose highest starts at zero. The third cannot
 * overflow. r29 holds zero. */
.macro add_column low, high, carry, left, right, more:vararg
    add_product \left, \right, r29, \low, \high, \carry
    .ifnb \more
        add_column \low, \high, \carry, \more
    .endif
.endm

/* r25:r18 = a * b, unsigned. Each column frees a factor's byte for a later byte of the product. */
.macro whole_product_32
    push r28
    push r29
    clr r29
    clr r28
    clr xl
    clr xh
    mul a0, b0
    movw zl, r0
    add_column zh, xl, xh, a0, b1, a1, b0
    add_column xl, xh, r28, a0, b2, a1, b1, a2, b0
    mul a0, b3
    clr a0
    add xh, r0
    adc r28, r1
    adc a0, r29
    add_column xh, r28, a0, a1, b2, a2, b1, a3, b0
    clr b0
    add_column r28, a0, b0, a1, b3, a2, b2, a3, b1
    clr b1
    add_column a0, b0, b1, a2, b3, a3, b2
    add_product a3, b3, r29, b0, b1
    movw a2, b0
    mov a1, a0
    mov a0, r28
    movw b0, zl
    movw b2, xl
    pop r29
    pop r28
    clr zero
.endm

/* Adds the multiples of a number that the bits of `factor` ask for, and shifts that number up by a byte. Each of
 * `bytes` is a byte of the sum and then one of the number. The zero register counts, from the T flag. */
.macro add_multiples factor, bytes:vararg
    bld zero, 3
1:  add_if_odd \factor, add, \bytes
    double lsl, \bytes
    lsr \factor
    dec zero
    brne 1b
.endm

.macro add_if_odd factor, operation, sum, number, higher:vararg
    if_set \factor, 0, \operation \sum, \number
    .ifnb \higher
        add_if_odd \factor, adc, \higher
    .endif
.endm

.macro double operation, sum, number, higher:vararg
    \operation \number
    .ifnb \higher
        double rol, \higher
    .endif
.endm

/* a3:a2:a1:a0 = r21:r20 * a1:a0, unsigned. The factor's bits leave at the bottom as the product's enter at the top. */
.macro whole_product_16
    clr a2
    clr a3
    .irp byte, a0, a1
        ldi xl, 8
1:      clc
        if_set \byte, 0, add a2, r20
        if_set \byte, 0, adc a3, r21
        ror a3
        ror a2
        ror \byte
        dec xl
        brne 1b
    .endr
.endm

#ifdef __AVR_HAVE_MUL__

ROUTINE mul32
    mul a0, b0
    movw zl, r0
    mul a1, b1
    movw xl, r0
    mul a3, b0
    add xh, r0
    clr a3
    mul a2, b1
    add xh, r0
    mul a1, b2
    add xh, r0
    mul a0, b3
    add xh, r0
    add_product a2, b0, a3, xl, xh
    add_product a0, b2, a3, xl, xh
    add_product a1, b0, a3, zh, xl, xh
    add_product a0, b1, a3, zh, xl, xh
    movw a0, zl
    movw a2, xl
    clr zero
    ret

ROUTINE umul_wide16
    movw r20, r24
    movw r18, r22
    clr xl
    mul r20, r18
    movw a0, r0
    mul r21, r19
    movw a2, r0
    add_product r20, r19, xl, a1, a2, a3
    add_product r21, r18, xl, a1, a2, a3
    clr zero
    ret

ROUTINE smul_wide16
    movw r20, r24
    movw r18, r22
    clr xl
    mul r20, r18
    movw a0, r0
    muls r21, r19
    movw a2, r0
    /* A signed product leaves its sign in the carry. */
    mulsu r21, r18
    sbc a3, xl
    add a1, r0
    adc a2, r1
    adc a3, xl
    mulsu r19, r20
    sbc a3, xl
    add a1, r0
    adc a2, r1
    adc a3, xl
    clr zero
    ret

ROUTINE umul_wide32
    whole_product_32
    ret

ROUTINE smul_wide32
    /* Read as unsigned, a negative factor is 2^32 too large, so the other is taken off the upper half. */
    clr r0
    movw xl, r0
    movw zl, r0
    if_set a3, 7, movw xl, b0
    if_set a3, 7, movw zl, b2
    if_set b3, 7, add xl, a0
    if_set b3, 7, adc xh, a1
    if_set b3, 7, adc zl, a2
    if_set b3, 7, adc zh, a3
    .irp byte, zh, zl, xh, xl
        push \byte
    .endr
    whole_product_32
    pop r0
    sub a0, r0
    .irp byte, a1, a2, a3
        pop r0
        sbc \byte, r0
    .endr
    ret

#else

/* The lowest byte of the shifted number is zero after each byte of the factor, so it drops out. */

ROUTINE mul16
    movw xl, r24
    clr r24
    clr r25
    set
    add_multiples r22, r24, xl, r25, xh
    add_multiples r23, r25, xh
    clear_counter
    ret

ROUTINE mul32
    movw zl, a0
    movw xl, a2
    clr a0
    clr a1
    movw a2, a0
    set
    add_multiples b0, a0, zl, a1, zh, a2, xl, a3, xh
    add_multiples b1, a1, zh, a2, xl, a3, xh
    add_multiples b2, a2, xl, a3, xh
    add_multiples b3, a3, xh
    clear_counter
    ret

ROUTINE umul_wide16
    movw r20, r24
    whole_product_16
    ret

ROUTINE smul_wide16
    movw r20, r24
    movw r18, a0
    whole_product_16
    if_set r19, 7, sub a2, r20
    if_set r19, 7, sbc a3, r21
    if_set r21, 7, sub a2, r18
    if_set r21, 7, sbc a3, r19
    ret

#endif

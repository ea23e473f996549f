/* Steps that the single-precision routines share. The sign of the result waits in the T flag.
 *
 * A significand has its leading one at the top of its highest byte. The exponent of a subnormal number counts as 1. */

#include "common.h"
#include "scale.h"

/* Leaves the exponent in `high`, and the top seven bits of the fraction at the top of `middle`. */
.macro split_exponent middle, high
    lsl \middle
    rol \high
.endm

/* After split_exponent: puts the leading one in, unless the exponent is zero. */
.macro restore_leading_one middle, exponent
    cp zero, \exponent
    ror \middle
.endm

.macro at_least_one exponent
    cpi \exponent, 1
    adc \exponent, zero
.endm

/* Sets the carry if a has the larger magnitude, and gives b the sign of a; bit 7 of `differ` says whether that changed
 * it. In a tie the positive operand counts as larger, so that x - x is +0. */
.macro compare_magnitudes differ
    mov \differ, a3
    eor \differ, b3
    andi \differ, 0x80
    eor b3, \differ
    cpi a3, 0x80
    cpc b0, a0
    cpc b1, a1
    cpc b2, a2
    cpc b3, a3
.endm

/* Takes both operands of a product or quotient apart. Bits 3 and 2 of `classes` tell whether a and b are NaNs,
 * bits 1 and 0 whether they are NaNs or infinite. */
.macro split_factors classes, scratch
    mov r0, a3
    eor r0, b3
    bst r0, 7
    split_exponent a2, a3
    split_exponent b2, b3
    clr \classes
    ldi \scratch, 255
    note_nan \classes, \scratch, a0, a1, a2, a3
    note_nan \classes, \scratch, b0, b1, b2, b3
    dec \scratch
    cp \scratch, a3
    rol \classes
    cp \scratch, b3
    rol \classes
    restore_leading_one a2, a3
    restore_leading_one b2, b3
.endm

.macro note_nan classes, all_ones, f0, f1, f2, exponent
    cp zero, \f0
    cpc zero, \f1
    cpc zero, \f2
    cpc \all_ones, \exponent
    rol \classes
.endm

/* Shifts the three bits of the number of leading zeros of `byte` into `count`. Leaves `byte` zero only if it was. */
.macro count_in_byte count, byte
    cpi \byte, 0x10
    rol \count
    if_set \count, 0, swap \byte
    cpi \byte, 0x40
    rol \count
    cpi \byte, 0x20
    if_clear \count, 0, cpi \byte, 0x80
    rol \count
.endm

/* Moves the leading one to the top, and shifts the five bits of the distance into `count`. Overwrites xh. */
.macro normalise count, s0, s1, s2
    cpi \s1, 1
    cpc \s2, zero
    rol \count
    if_set \count, 0, mov \s2, \s0
    if_set \count, 0, clr \s0
    cpi \s2, 1
    rol \count
    if_set \count, 0, mov \s2, \s1
    if_set \count, 0, mov \s1, \s0
    if_set \count, 0, clr \s0
    mov xh, \s2
    count_in_byte \count, xh
    rising_power xh, \count
    scale_in_place xh, \s0, \s1, \s2
.endm

/* Shifts the five bits of the number of leading zeros of a four-byte number into `count`; zero has 31. The number
 * is given as two register pairs. Overwrites a0, and leaves a1 zero only if the number is. */
.macro count_zeros count, low_pair, high_pair, highest, zero_register
    cpi \high_pair, 1
    cpc \highest, \zero_register
    rol \count
    movw a0, \high_pair
    if_set \count, 0, movw a0, \low_pair
    cpi a1, 1
    rol \count
    if_set \count, 0, mov a1, a0
    count_in_byte \count, a1
.endm

/* Shifts b1:b0:zh:zl right by bits 4 and 3 of `places`. If any ones are lost, the last bit is set. Clears r0 and r1,
 * overwrites b2 and b3. */
.macro shift_bytes_sticky places
    clr r0
    clr r1
    movw b2, r0
    if_set \places, 4, movw b2, zl
    if_set \places, 4, movw zl, b0
    if_set \places, 4, movw b0, r0
    or b2, b3
    if_set \places, 3, or b2, zl
    if_set \places, 3, mov zl, zh
    if_set \places, 3, mov zh, b0
    if_set \places, 3, mov b0, b1
    if_set \places, 3, clr b1
    if_differ b2, zero, ori zl, 1
.endm

/* Joins the sign, the exponent in a3 and the significand in a2:a1:a0. */
.macro pack
    lsl a2
    lsr a3
    ror a2
    bld a3, 7
.endm

/* Rounds the packed result by the bits below it in `guard`; a tie goes up if the carry is set. A carry out of the
 * fraction raises the exponent, up to infinity. */
.macro round_by guard, scratch
    ldi \scratch, 0x7f
    adc \guard, \scratch
    clr zero
    .irp byte, a0, a1, a2, a3
        adc \byte, zero
    .endr
.endm

.macro round_to_even guard, scratch
    mov \scratch, a0
    lsr \scratch
    round_by \guard, \scratch
.endm

/* As round_to_even, where `sticky` is not zero if there are more ones below `guard`. */
.macro round_with_sticky guard, sticky
    if_set a0, 0, ldi \sticky, 1
    neg \sticky
    round_by \guard, \sticky
.endm

/* Single-precision addition.
 *
 * The sum is formed in four bytes, with the larger operand's leading one at bit 30: one bit above it takes a carry,
 * and seven below its last place decide the rounding. */

#include "float.h"

#define subtract xl /* the signs differ: first in bit 7, then as a mask */
#define places xh

ROUTINE add_f32
    /* Put the larger magnitude in a. */
    compare_magnitudes subtract
    sbc r0, r0
    movw zl, b0
    if_clear r0, 0, movw b0, a0
    if_clear r0, 0, movw a0, zl
    movw zl, b2
    if_clear r0, 0, movw b2, a2
    if_clear r0, 0, movw a2, zl
    if_clear r0, 0, eor a3, subtract
    bst a3, 7
    lsl subtract
    sbc subtract, subtract

    split_exponent a2, a3
    split_exponent b2, b3
    restore_leading_one a2, a3
    restore_leading_one b2, b3
    at_least_one a3
    /* If even the smaller is not finite, a difference is a NaN. */
    cpi b3, 255
    sbc r0, r0
    if_clear r0, 0, or a2, subtract

    /* Align b. It counts for nothing if it is 32 places lower, or if a is not finite and so is the result. */
    mov places, a3
    cpi b3, 1
    sbc places, b3
    falling_power b3, places
    cpi places, 32
    sbc r0, r0
    and b3, r0
    cpi a3, 255
    sbc r0, r0
    and b3, r0
    scale_b 0
    shift_bytes_sticky places

    clr b2
    lsr a2
    ror a1
    ror a0
    ror b2
    .irp byte, zl, zh, b0, b1
        eor \byte, subtract
    .endr
    lsl subtract
    adc zl, b2
    adc zh, a0
    adc b0, a1
    adc b1, a2

    /* Normalise; a zero sum counts as having more leading zeros than any exponent allows. */
    clr places
    count_zeros places, zl, b0, b1, zero
    cpi a1, 1
    sbc a1, a1
    or places, a1
    /* A carry at the greatest exponent overflows: the factor is then zero, which clears the fraction. */
    ldi b3, 254
    eor b3, a3
    or b3, places
    if_differ b3, zero, ldi b3, 1
    /* A subnormal result is shifted only as far as its exponent reaches. */
    sub a3, places
    sbc a1, a1
    if_set a1, 0, add places, a3
    or a3, a1
    inc a3
    /* r1:r0 is still zero. */
    if_set places, 4, movw b0, zl
    if_set places, 4, movw zl, r0
    if_set places, 3, mov b1, b0
    if_set places, 3, mov b0, zh
    if_set places, 3, mov zh, zl
    if_set places, 3, clr zl
    raise_power b3, places
    scale_into_a b3, zl, zh, b0, b1

    pack
    round_to_even r0, b3
    ret

/* Single-precision addition for constant-time code that may branch.
 *
 * A sum needs a long shift to align its operands, or one to normalise its result, but never both. So there is a path
 * for each, and all are equally long: a comment gives the cycles that have passed at each label. The sum is formed in
 * a2:a1:a0 and a guard byte. */

#include "float.h"

#ifdef __AVR_HAVE_MUL__

#define subtract xl /* bit 7: the signs differ */
#define places xh
#define guard_byte zl

/* Takes `cycles`, and overwrites `places`. */
.macro idle cycles
    .if \cycles > 3
        ldi places, \cycles / 3
9:      dec places
        brne 9b
        .rept \cycles % 3
            nop
        .endr
    .else
        .rept \cycles
            nop
        .endr
    .endif
.endm

/* Shifts left by a byte, if the top one is zero and the exponent allows it. */
.macro normalise_byte if_not_zero, if_subnormal
    tst a2
    brne \if_not_zero
    cpi a3, 9
    brlo \if_subnormal
    mov a2, a1
    mov a1, a0
    clr a0
    subi a3, 8
.endm

.macro subtract_significands
    sub a0, b0
    sbc a1, b1
    sbc a2, b2
.endm

ROUTINE add_f32_padded
    compare_magnitudes subtract
    brlo .Ltakt_add_keep
    movw zl, b0
    movw b0, a0
    movw a0, zl
    movw zl, b2
    movw b2, a2
    movw a2, zl
    eor a3, subtract
.Ltakt_add_ordered: /* 17 */
    bst a3, 7
    split_exponent a2, a3
    split_exponent b2, b3
    cpi a3, 255
    breq .Ltakt_add_not_finite
    restore_leading_one a2, a3
    restore_leading_one b2, b3
    at_least_one a3
    /* One less than the distance between the exponents. */
    mov places, a3
    cpi b3, 1
    sbc places, b3
    subi places, 1
    breq .Ltakt_add_one_apart
    brlo .Ltakt_add_level
    cpi places, 32
    brlo .Ltakt_add_far
.Ltakt_add_negligible: /* 38 */
    clr guard_byte
    idle 11
    rjmp .Ltakt_add_early

.Ltakt_add_keep: /* 11 */
    idle 4
    rjmp .Ltakt_add_ordered

.Ltakt_add_not_finite: /* 25 */
    /* If even the smaller is not finite, a difference is a NaN. */
    cpi b3, 255
    sbc r0, r0
    if_clear r0, 0, or a2, subtract
    restore_leading_one a2, a3
    idle 5
    rjmp .Ltakt_add_negligible

.Ltakt_add_level: /* 37 */
    if_clear subtract, 7, rjmp .Ltakt_add_level_sum
    subtract_significands
    idle 4
    rjmp .Ltakt_add_normalise

.Ltakt_add_one_apart: /* 36 */
    if_clear subtract, 7, rjmp .Ltakt_add_one_apart_sum
    /* In the units of b the difference is exact, unless it keeps the bit that leaves here. */
    lsl a0
    rol a1
    rol a2
    subtract_significands
    brsh .Ltakt_add_wide
    dec a3
    rjmp .Ltakt_add_normalise
.Ltakt_add_wide: /* 46 */
    clr guard_byte
    sec
    .irp byte, a2, a1, a0, guard_byte
        ror \byte
    .endr
.Ltakt_add_early: /* 52 */
    idle 40
    rjmp .Ltakt_add_round

.Ltakt_add_far: /* 39 */
    falling_power b3, places
    scale_b 0
    shift_bytes_sticky places
    if_set subtract, 7, rjmp .Ltakt_add_difference
.Ltakt_add_sum: /* 81 */
    add a0, zh
    adc a1, b0
    adc a2, b1
    brsh .Ltakt_add_no_carry
    .irp byte, a2, a1, a0, guard_byte
        ror \byte
    .endr
    brsh 1f
    ori guard_byte, 1
1:  inc a3
    cpi a3, 255
    breq .Ltakt_add_overflow
.Ltakt_add_round: /* 94 */
    pack
    round_to_even guard_byte, b3
    ret

.Ltakt_add_difference: /* 82 */
    /* b is less than half of a, so at most one place is lost. */
    neg guard_byte
    sbc a0, zh
    sbc a1, b0
    sbc a2, b1
    brmi .Ltakt_add_normal
    lsl guard_byte
    rol a0
    rol a1
    rol a2
    dec a3
    rjmp .Ltakt_add_round

.Ltakt_add_no_carry: /* 86 */
    if_clear a2, 7, clr a3
.Ltakt_add_normal: /* 88 */
    idle 4
    rjmp .Ltakt_add_round

.Ltakt_add_overflow: /* 95 */
    clr a0
    clr a1
    clr a2
    pack
    idle 5
    ret

.Ltakt_add_level_sum: /* 40 */
    clr guard_byte
    idle 1
    rjmp .Ltakt_add_near_sum
.Ltakt_add_one_apart_sum: /* 39 */
    clr guard_byte
    lsr b2
    ror b1
    ror b0
    ror guard_byte
.Ltakt_add_near_sum: /* 44 */
    mov zh, b0
    mov b0, b1
    mov b1, b2
    idle 32
    rjmp .Ltakt_add_sum

1:  idle 2 /* 51 */
2:  idle 6
3:  idle 2
4:  idle 1
    rjmp 5f
.Ltakt_add_normalise: /* 48 */
    normalise_byte 1b, 2b
    normalise_byte 3b, 4b
5:  mov zl, a2 /* 64 */
    clr places
    count_in_byte places, zl
    /* A subnormal result is shifted only as far as its exponent reaches. */
    dec a3
    cp a3, places
    brsh 1f
    mov places, a3
1:  sub a3, places
    inc a3
    rising_power b3, places
    scale_in_place b3, a0, a1, a2
    if_clear a2, 7, clr a3
    pack
    ret

#endif

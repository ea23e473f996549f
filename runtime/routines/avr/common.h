/* What all the assembly routines share.
 *
 * `ROUTINE name` starts one, which replaces the portable routine of that name. It follows the C calling convention:
 * it may change r0, r18 to r27, r30, r31 and the flags, and leaves r1 zero. It branches only on its loop counters, and
 * a skip guards only a one-cycle instruction, so that skipping and running it take the same time. A routine
 * `name_padded` replaces `name` in padded code, and may branch on input as long as all its paths are equally long.
 *
 * Idioms: `sbc x, x` turns the carry into a mask; `cpi x, 1` sets the carry if x is zero, `cp zero, x` if it is not;
 * `clr`, `eor`, `mov`, `inc` and `dec` leave the carry alone. */

/* The first 32-bit operand, and a 32-bit result. */
#define a0 r22
#define a1 r23
#define a2 r24
#define a3 r25

/* The second 32-bit operand. */
#define b0 r18
#define b1 r19
#define b2 r20
#define b3 r21

#define xl r26
#define xh r27
#define zl r30
#define zh r31

/* Until a multiplication overwrites it. */
#define zero r1

/* After a loop that counted in the zero register. The verifier does not learn from its exit that it is zero again. */
.macro clear_counter
    clr zero
.endm

.macro if_set register, bit, instruction:vararg
    sbrc \register, \bit
    \instruction
.endm

.macro if_clear register, bit, instruction:vararg
    sbrs \register, \bit
    \instruction
.endm

.macro if_differ left, right, instruction:vararg
    cpse \left, \right
    \instruction
.endm

/* All ones if the top bit of `byte` is set, else zero. */
.macro sign_mask mask, byte
    mov \mask, \byte
    lsl \mask
    sbc \mask, \mask
.endm

/* Negates a number, lowest byte first, if `mask` is all ones. */
.macro negate_if mask, lowest, higher:vararg
    .irp byte, \lowest, \higher
        eor \byte, \mask
    .endr
    sub \lowest, \mask
    .irp byte, \higher
        sbc \byte, \mask
    .endr
.endm

/* Applies `first` to the lowest pair of bytes and `rest` to the others. With `guard`, only if bit 0 of r0 is clear. */
.macro along_bytes guard, first, rest, left, right, more:vararg
    .if \guard
        sbrs r0, 0
    .endif
    \first \left, \right
    .ifnb \more
        along_bytes \guard, \rest, \rest, \more
    .endif
.endm

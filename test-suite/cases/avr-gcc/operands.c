// Inline assembly takes avr-gcc's operands and modifiers.
//
// LIKE-GCC: atmega328p atmega2560 -O1 -Os
// LIKE-GCC: atmega328p -O2 plugin
// LIKE-GCC: atmega1284p -Os -flto

#include <avr/io.h>
#include <avr/pgmspace.h>
#include <stdint.h>
#include <util/crc16.h>

#define KEPT __attribute__((used))

KEPT uint8_t in_byte, in_bytes[4], bytes[12], copied[4];
KEPT uint32_t in_long, longs[6];
KEPT uint64_t in_wide, wide;
KEPT float in_real, real;

static const uint32_t table[] PROGMEM = {0x12345678, 0x9abcdef0};
static const float reals[] PROGMEM = {1.5f, -2.25f};

KEPT __attribute__((noinline)) static void count(void) { bytes[0]++; }

// It builds only when inlined.
#ifndef __clang__
__attribute__((always_inline)) inline
#endif
static void set_bit(uint8_t bit) {
  asm volatile("sbi %i0, %1" : : "n"(&GPIOR0), "I"(bit));
  for (uint8_t i = 0; i < 4; i++)
    bytes[11] += in_bytes[i] * GPIOR0;
}

static void third_pointer(uint8_t *to, const uint8_t *a, const uint8_t *b) {
  asm volatile(".rept 4 \n ld r0, %a1+ \n ld r24, %a2+ \n eor r0, r24 \n st %a0+, r0 \n .endr"
               : "+e"(to), "+e"(a), "+e"(b) : : "r24", "r0", "memory");
}

asm(".macro invert first \n com \\first \n com \\first+1 \n com \\first+2 \n com \\first+3 \n .endm");

int main(void) {
  longs[0] = pgm_read_dword(&table[in_byte & 1]);
  real = pgm_read_float(&reals[in_byte & 1]);
#ifdef RAMPZ
  longs[1] = pgm_read_dword_far(pgm_get_far_address(table) + 4) + pgm_read_byte_far(pgm_get_far_address(table));
#endif
  longs[2] = _crc_ccitt_update(_crc16_update(in_long, in_byte), _crc_ibutton_update(1, in_byte));

  asm("add %A0, %D1 \n adc %B0, %C1 \n adc %C0, %B1 \n adc %D0, %A1" : "=&r"(longs[3]) : "r"(in_long), "0"(longs[0]));
  asm("subi %D0, 0x80 \n andi %A0, ~0x03" : "=d"(in_real) : "0"(in_real));
  wide = in_wide;
  asm("com %r0+7 $ swap %r0+4 $ inc %r0" : "+r"(wide));
  longs[4] = in_long;
  asm("invert %r0" : "+r"(longs[4]));
  asm("bst %T1%T2 \n bld %0, 1 \n eor %0, %T1%t3" : "+r"(bytes[1]) : "r"(in_long), "n"(21), "n"(9));

  register uint32_t named asm("r22") = in_long;
  register uint16_t other asm("r18") = in_long >> 3;
  asm("add r22, r18 \n eor r25, r19 \n inc %C0" : "+r"(named) : "r"(other));
  longs[5] = named;

  asm volatile("%~call %x0" : : "i"(count) : "r18", "r19", "r24", "r25", "r30", "r31", "memory");
  asm volatile("ldi r30, lo8(%0) \n ldi r31, hi8(%0) \n %!icall" : : "i"(count) : "r18", "r19", "r24", "r25", "r30", "r31", "memory");
  asm volatile("sts %0, %1" : "=m"(GPIOR1) : "r"(in_byte));
  asm volatile("in %0, %i1" : "=r"(bytes[2]) : "m"(GPIOR1));
  asm("lds %0, %1" : "=r"(bytes[3]) : "m"(in_bytes[2]));
  asm("ldi %0, hi8(%1)" : "=d"(bytes[4]) : "n"(-5));
  asm("ldi %0, 3 \n subi %0, -(4 - 1) \n subi %0, %n1" : "=d"(bytes[5]) : "n"(7));
  asm("ldd %0, %a1+1" : "=r"(bytes[6]) : "z"(in_bytes), "m"(in_bytes));
  asm("mov %0, %1" : "=r"(bytes[7]) : "rm"((uint8_t)(in_byte + 1)));
  asm goto("sbrc %0, 0 \n rjmp %l1" : : "r"(in_byte) : : odd_byte);
  bytes[8] = 1;
odd_byte:
  set_bit(1);
  set_bit(4);
  set_bit(6);
  third_pointer(copied, in_bytes, bytes + 1);
  return GPIOR0;
}

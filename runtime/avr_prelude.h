/* What avr-gcc has built in. The plugin reads this ahead of every AVR source file, in any dialect of
   C or C++, and before clang defines its macros. */

#define __TAKT_BUILTIN extern __inline__ __attribute__((__gnu_inline__, __always_inline__, __nodebug__))

#ifdef __TAKT_IS_CXX
extern "C" {
#endif

void __builtin_avr_delay_cycles(unsigned long);

__TAKT_BUILTIN void __builtin_avr_nop(void) { __asm__ __volatile__("nop"); }
__TAKT_BUILTIN void __builtin_avr_sei(void) { __asm__ __volatile__("sei" : : : "memory"); }
__TAKT_BUILTIN void __builtin_avr_cli(void) { __asm__ __volatile__("cli" : : : "memory"); }
__TAKT_BUILTIN void __builtin_avr_wdr(void) { __asm__ __volatile__("wdr" : : : "memory"); }
__TAKT_BUILTIN void __builtin_avr_sleep(void) { __asm__ __volatile__("sleep" : : : "memory"); }

__TAKT_BUILTIN unsigned char __builtin_avr_swap(unsigned char __byte) {
  return __builtin_rotateleft8(__byte, 4);
}

__TAKT_BUILTIN unsigned __builtin_avr_fmul(unsigned char __a, unsigned char __b) {
  return (unsigned)__a * __b * 2;
}

__TAKT_BUILTIN int __builtin_avr_fmuls(char __a, char __b) {
  return (int)((unsigned)((signed char)__a * (signed char)__b) * 2);
}

__TAKT_BUILTIN int __builtin_avr_fmulsu(char __a, unsigned char __b) {
  return (int)((unsigned)((signed char)__a * __b) * 2);
}

/* Nibble n of the map names the bit of `bits` that becomes bit n; 15 keeps that of `value`. */
#define __TAKT_BIT(n) \
  (((__map >> 4 * n & 15) == 15 ? __value >> n & 1 : __bits >> (__map >> 4 * n & 7) & 1) << n)
__TAKT_BUILTIN unsigned char __builtin_avr_insert_bits(unsigned long __map, unsigned char __bits, unsigned char __value) {
  return (unsigned char)(__TAKT_BIT(0) | __TAKT_BIT(1) | __TAKT_BIT(2) | __TAKT_BIT(3) | __TAKT_BIT(4) |
                         __TAKT_BIT(5) | __TAKT_BIT(6) | __TAKT_BIT(7));
}

/* clang would look for a structure behind a pointer, where the caller has put the structure itself. */
__TAKT_BUILTIN void *__takt_next_argument(__builtin_va_list *__list, unsigned __size) {
  void *__argument = *__list;
  *__list = (char *)__argument + __size;
  return __argument;
}

#ifdef __TAKT_IS_CXX
}
#endif

#define __builtin_va_arg(list, type) (*(__typeof__(type) *)__takt_next_argument(&(list), sizeof(type)))

#define __memx \
  _Pragma("GCC error \"`__memx` is not supported; use `__flash`, or PROGMEM with pgm_read_byte_far\"")
#define __int24 _Pragma("GCC error \"`__int24` is not supported; use int32_t\"") long
#define __uint24 _Pragma("GCC error \"`__uint24` is not supported; use uint32_t\"") unsigned long
#define _Fract _Pragma("GCC error \"fixed-point types are not supported; use scaled integers\"") int
#define _Accum _Fract

#undef __TAKT_BIT
#undef __TAKT_BUILTIN
#undef __TAKT_IS_CXX

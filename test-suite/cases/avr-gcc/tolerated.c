// What clang's parser or its symbol table of bitcode would refuse or misread.
// LIKE-GCC: atmega328p -O0 -Os -w
// LIKE-GCC: atmega328p -Os -flto -w
// RUN: takt-cc -mmcu=atmega328p -Os -w -E %s -o %t.i; takt-cc -mmcu=atmega328p -Os -w %t.i -o %t; takt-test measure atmega328p %t | grep -x result=101
// RUN: echo 'void __attribute__((signal)) TYPO_vect(void) {}' | takt-cc -mmcu=atmega328p -xc -c - -o %t.o 2>&1 | grep 'misspelled handler'

#define __PROG_TYPES_COMPAT__
#include <avr/io.h>
#include <avr/pgmspace.h>

#define KEPT __attribute__((used, externally_visible))
#define SET(port) \
  if (_SFR_IO_ADDR(port) < 32) \
    asm volatile("sbi %0, 1" : : "I"(_SFR_IO_ADDR(port))); \
  else \
    port |= 2

typedef union {
  uint16_t word;
  uint8_t bytes[2];
  const char *pointer;
} both;

#ifdef __clang__
register both held asm("r4");
#else
static both held; // avr-gcc 5.4 loses a write to a part of such a register.
#endif
KEPT uint8_t in_value, results[6];
const prog_char text[] = "abc";

asm(".text\n.global doubled\ndoubled: lds __tmp_reg__, in_value\nmov r24, __tmp_reg__\nlsl r24\nret");
uint8_t doubled(void);

__attribute__((naked)) void bump(void) {
  results[5]++;
  asm volatile("ret");
}

__attribute__((flatten)) int main(void) {
  static const prog_uint8_t table[] = {1, 2, 3};
  both address = {.pointer = text};
  asm("lpm %0, Z+" : "=r"(results[0]), "=z"(address.pointer) : "1"(address));

  held.word = 0x1ff;
  held.bytes[0] += in_value;
  held.word += 2;
  results[1] = held.bytes[1], results[2] = held.word;

  asm("ldi %0, %1\nadd %0, %2" : "=&d"(results[3]) : "nM"(4), "dr"(in_value));
  results[4] = doubled();
  bump();
  SET(GPIOR0);
  SET(TIMSK0);
  return pgm_read_byte(address.pointer) + pgm_read_byte(table + 2);
}

// LIKE-GCC: atmega328p -O0 -Os
// LIKE-GCC: atmega328p -O2 plugin
// LIKE-GCC: atmega328p -Os -funsigned-bitfields -funsigned-char -fpack-struct -fshort-enums

#include <stddef.h>
#include <stdint.h>

typedef int Plain;
enum Small { ONE = 1, MANY = 100 };

struct Crossing { char a : 5, b : 5, c : 5; } in_crossing, crossing = {1, -2, 3};
struct Wide { uint8_t a : 7; uint16_t b : 12; uint32_t c : 27; uint8_t d; } in_wide, wide = {1, 2, 3, 4};
struct Broken { char a : 3; int : 0; char b : 2; long : 5; char c : 6; } broken = {1, 1, 9};
struct Signs { int plain : 3; signed int said : 3; Plain named : 3; int8_t fixed : 3; char byte : 3; } in_signs;
union Overlaid { long a : 9; char b; };

uint8_t sizes[] = {sizeof crossing, sizeof wide, sizeof broken, sizeof in_signs, sizeof(union Overlaid),
                   sizeof(enum Small), offsetof(struct Wide, d), sizeof(wchar_t), sizeof(long double)};
long values[9];

__attribute__((noinline)) static uint8_t low_bits(volatile void *address) { return (uintptr_t)address & 15; }

__attribute__((noinline)) static uint8_t aligned(uint8_t depth) {
  _Alignas(16) volatile char local[3];
  local[2] = depth;
  return low_bits(local) | (depth ? aligned(depth - 1) : 0) | (local[2] != depth);
}

int main(void) {
  values[0] = in_crossing.b;
  values[1] = in_crossing.c;
  values[2] = in_wide.b;
  values[3] = in_wide.c;
  values[4] = in_signs.plain;
  values[5] = in_signs.said;
  values[6] = in_signs.named;
  values[7] = in_signs.fixed;
  values[8] = in_signs.byte;
  in_crossing.b += 11;
  in_wide.c ^= 0x5555555;
  return aligned(3);
}

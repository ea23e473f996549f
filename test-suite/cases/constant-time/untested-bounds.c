// A padded loop does not test its stated bound, and counts down from how far its own pointer or
// index has moved: an argument, a pointer that input moved, one that was loaded, a byte index, one
// over words, and one over more than 256 bytes. A bound that is too small changes no result.
// SINGLE-PATH: scan constant-time avr runs=30
// SINGLE-PATH: scan constant-time atmega328p -O0 -O3 runs=30
// SINGLE-PATH: scan constant-time any-trace atmega328p -DSHORT=2 -DLONG=140
//
// A round of `length` takes the five cycles that it takes in ordinary code.
// RUN: takt-cc %{atmega328p} -Os %s -o %t
// RUN: takt verify %t length | FileCheck %s
// CHECK: length: constant time holds: 5{{[0-2][0-9]}} cycles
// CHECK: runs at most 100
//
// The distance is read from the code: the proof fails if the pointer takes another step.
// RUN: takt-cc %{atmega328p} -Os -S %s -o scan.s
// RUN: sed -i -E '/^length:/,/^\.Lfunc_end/s/^(\sld\s.*, ([XZ])\+)/\1\n\tld r0, \2+/' scan.s
// RUN: clang %{atmega328p} --target=avr scan.s -o %t
// RUN: not takt verify %t length | FileCheck %s --check-prefix=MOVED
// MOVED: length: constant time FAILS
//
// Asked to report overruns, the loop keeps its test.
// RUN: takt-cc %{atmega328p} -Os -ftakt-check-bounds -S %s -o - | FileCheck %s --check-prefix=HOOK
// HOOK-LABEL: length:
// HOOK: call takt_
// HOOK: .Lfunc_end0
#include <stdint.h>
#include <takt.h>

#ifndef SHORT
#define SHORT 9
#define LONG 300
#endif
#define PRAGMA(text) _Pragma(#text)
#define AT_MOST(runs) PRAGMA(loopbound min 0 max runs)

uint8_t in_text[12], in_skip, in_count, found[6];
uint16_t in_words[9], in_size, sum;
static const uint8_t *volatile cursor = in_text;

TAKT_CONSTANT_TIME uint8_t length(const uint8_t *text) {
  const uint8_t *end = text;
  AT_MOST(100)
  while (*end)
    end++;
  return end - text;
}

TAKT_CONSTANT_TIME void scan(const uint8_t *text, const uint16_t *words, uint8_t count,
                             uint16_t size) {
  const uint8_t *next = text + (in_skip & 1);
  AT_MOST(SHORT)
  while (*next > 9)
    next++;
  found[0] = next - text;

  const uint8_t *loaded = cursor, *end = loaded + count;
  AT_MOST(SHORT)
  while (loaded != end)
    found[1] ^= *loaded++;

  uint8_t index = 0;
  AT_MOST(SHORT)
  while (text[index] & 7)
    index++;
  found[2] = index;

  AT_MOST(SHORT)
  for (unsigned i = 0; i < count; i++)
    if (words[i] > sum)
      sum = words[i], found[3] = i;

  AT_MOST(LONG)
  for (uint16_t i = 0; i < size; i++)
    found[4] = found[4] * 2 + (found[4] > 99) + i;

  AT_MOST(SHORT)
  do
    found[5]++;
  while (count-- > 1);
}

int main(void) {
  in_text[9] = 0;
  scan(in_text, in_words, in_count % 10, in_size % 301);
  return length(in_text);
}

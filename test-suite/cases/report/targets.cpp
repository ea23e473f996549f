// A processor that cannot be timed still gets its guarantees, their code and a warning.
// RUN: for target in thumbv7m-none-eabi riscv32-none-elf aarch64-none-elf x86_64-none-elf thumbv6m-none-eabi; do \
// RUN:   takt-c++ --target=$target -fuse-ld=lld -nostdlib -fno-exceptions -Wl,-e,start -Os -g %s -o %t; \
// RUN:   takt report %t -o page.html 2>&1 | grep 'warning: the page has no times, since'; \
// RUN:   bash %S/Inputs/text page.html | FileCheck %s; \
// RUN: done
// RUN: takt report %t -o page.html --wait-states 0 2>&1 | count 0
// RUN: bash %S/Inputs/text page.html | grep -E '^int total&lt;8&gt;.*\|[0-9]+\|[0-9]+\|'

#include <takt.h>

// CHECK: int total&lt;8&gt;(int volatile*)|targets.cpp:{{[0-9]+}}|single path holds
// CHECK: [[# @LINE + 6]]| sum += {{.*}};|{{ *[0-9a-f]+ [a-z]+}}
// CHECK: Flow graph
template <int N> TAKT_SINGLE_PATH __attribute__((noinline)) int total(volatile int *in) {
  int sum = 0;
#pragma nounroll
  for (int i = 0; i < N; i++)
    sum += in[i] > 0 ? 3 : 1;
  return sum;
}

extern "C" int start(volatile int *in) { return total<8>(in) + 1; }

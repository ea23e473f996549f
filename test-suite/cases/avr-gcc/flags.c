// Flags that only tune gcc are accepted, even under -Werror.
// RUN: takt-cc -mmcu=atmega328p -Os -Werror -Wall -Wlogical-op -mcall-prologues -mstrict-X -mtiny-stack -mno-interrupts \
// RUN:   -maccumulate-args -mbranch-cost=2 -mshort-calls -msp8 -mrmw -mn-flash=1 -mpmem-wrap-around -fno-split-wide-types \
// RUN:   -fno-move-loop-invariants -fno-tree-scev-cprop -fira-algorithm=priority -fcall-used-r2 -flto-partition=none \
// RUN:   -fno-inline-small-functions --param inline-call-cost=2 -fuse-linker-plugin -gstabs -std=gnu++11 %s -o a.elf
// RUN: takt-test measure atmega328p a.elf | grep -w result=0
//
// RUN: takt-cc -mmcu=atmega328p -Os -fsingle-precision-constant %s -o a.elf
// RUN: takt-test measure atmega328p a.elf | grep -w result=1
//
// RUN: takt-cc -mmcu=atmega328p -Os -fno-toplevel-reorder -c %s -Wa,-adhlns=flags.lst -Wa,-gstabs
// RUN: llvm-nm -n flags.o | FileCheck %s --check-prefix=ORDER
// ORDER:      d first
// ORDER:      d second
// RUN: grep -q '<main>:' flags.lst
//
// What avr-gcc only warns of builds, and tentative definitions merge.
// RUN: echo 'int shared; main() { char *p = 5; long *q = p; return absent(q) + shared; }' > one.c
// RUN: echo 'int shared; int absent(int q) { shared = 2; return q; }' > two.c
// RUN: for lto in -fno-lto -flto; do takt-cc -mmcu=atmega328p -Os $lto one.c two.c; takt-test measure atmega328p a.out | grep -w result=7; done
// RUN: not takt-cc -mmcu=atmega328p -Werror -c one.c
//
// RUN: for mcu in atmega328p attiny13 at90s8515 attiny416; do \
// RUN:   for question in -print-libgcc-file-name -print-file-name=libc.a -print-file-name=absent; do \
// RUN:     test "$(realpath "$(takt-cc -mmcu=$mcu $question)")" = "$(realpath "$(avr-gcc -mmcu=$mcu $question)")"; \
// RUN:   done; \
// RUN:   for question in -print-multi-directory -dumpversion -dumpmachine; do \
// RUN:     test "$(takt-cc -mmcu=$mcu $question)" = "$(avr-gcc -mmcu=$mcu $question)"; \
// RUN:   done; \
// RUN: done
// RUN: diff <(takt-cc --target=avr -print-multi-lib | sort) <(avr-gcc -print-multi-lib | sort)
//
// Assembly goes to avr-as, and what clang wrote back to clang.
// RUN: mkdir 'a folder'; echo '#define BIT 0x80' > 'a folder/bit.h'
// RUN: printf '#include "bit.h"\n.global main\nmain: ldi r24, 0x85\nandi r24, ~BIT\nclr r25\nret\n' > 'a file.S'
// RUN: takt-cc -mmcu=atmega328p -g -MMD -I'a folder' -Wa,-adhlns=file.lst -c 'a file.S'
// RUN: grep -F 'a\ file.o: a\ file.S' 'a file.d'; grep -q andi file.lst
// RUN: takt-cc -mmcu=atmega328p 'a file.o' && takt-test measure atmega328p a.out | grep -w result=5
// RUN: takt-cc -mmcu=atmega328p -Os -g -S %s && takt-cc -mmcu=atmega328p flags.s
// RUN: echo 'nonsense r1' > bad.s; not takt-cc -mmcu=atmega328p -c bad.s 2>&1 | grep 'bad.s:1'; test ! -e bad.o

__attribute__((unused)) static char first = 1;
static volatile char second = 2;

int main(void) { return _Generic(1.0, float: 1, default: 0) + second - 2; }

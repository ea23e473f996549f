// Timed functions and their records, for assembly. Each mark is about the next instruction.

.set .Lpart, 0

// An entry's addresses and its JSON grow side by side, in two subsections.
.macro timed name, masked=false
  .set .Lpart, .Lpart + 2
  .set .Lsites, 0
  .section .text.\name, "ax", @progbits
  .globl \name
  .type \name, @function
\name:
  .pushsection .debug_takt_timed, "", @progbits
  .subsection .Lpart
  .byte 1
  .4byte .Lcount_\name, \name
  .subsection .Lpart + 1
  .ascii "{\"symbol\": \"\name\", \"source\": null, \"is_masked\": \masked, \"threads\": [], \"sites\": ["
  .popsection
.endm

.macro done name
  .size \name, . - \name
  .set .Lcount_\name, .Lsites + 1
  .pushsection .debug_takt_timed, .Lpart + 1
  .asciz "]}"
  .popsection
.endm

.macro site mark
.Lsite\@:
  .pushsection .debug_takt_timed, .Lpart
  .4byte .Lsite\@
  .subsection .Lpart + 1
  .if .Lsites
  .ascii ","
  .endif
  .ascii "{\"source\": null, \"mark\": \mark}"
  .popsection
  .set .Lsites, .Lsites + 1
.endm

.macro within min, max
  site "{\"access\": {\"min\": \min, \"max\": \max}}"
.endm
.macro after cycles
  within \cycles, \cycles
.endm
.macro release
  site "\"release\""
.endm
.macro origin
  release
  after 0
.endm
.macro credit cycles
  site "{\"credit\": {\"cycles\": \cycles}}"
.endm
.macro follow
  site "\"follow\""
.endm
.macro suspend
  site "\"suspend\""
.endm
.macro resume
  site "\"resume\""
.endm
.macro wait max
  site "{\"wait\": {\"max\": \max}}"
.endm
.macro serve server, max
  site "{\"serve\": {\"server\": \server, \"max\": \max}}"
.endm
.macro dismiss server
  site "{\"dismiss\": {\"server\": \server}}"
.endm

#define PIN 0x03
#define PORT 0x05
#define SREG 0x3f

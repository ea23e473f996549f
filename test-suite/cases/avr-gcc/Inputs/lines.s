.func start
start:
  andi r18, ~0x80
  andi r18, ~(1 << 3) & 0xff
  ori r18, !0 $ subi r19, -(4 - 1)
  ldi r24, -1
  ldi r24, hi8(-5)
  ldi r24, lo8(-(300))
  ldi r24, hh8(-70000)
  ldi r24, hi8((-256) + (1024))
  ldi r24, ';'
  ldi r30, lo8(pm(later))
  ldi r31, hi8(pm(later))
  ldi r30, lo8(gs(later))
  ldi r31, hi8(gs(later))
  ldi r31, pm_hi8(later)
  subi r30, lo8(-(gs(later)))
  sbci r31, hi8(-(pm(later)))
  subi r30, lo8(-(later + 2))
  ldi r30, lo8(later - 1)
  LDD r0, Z+1
  std y+0, r1
  ld r0, -Z
  st X+, r0
  movw 30, 24
  cbr r16, 0x81
  adiw ZL, 1
1: brne 1b
  rjmp .
  rjmp .+2
  brcs .-4
  sbrs r1, 7 /* skips; or not */
  call later
  .byte lo8(later), hi8(later), 1, 2
  .word gs(later), pm(start), 5, later
  .ascii "a$b;c~"
later:
  ret
.endfunc

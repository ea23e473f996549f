.global twice
twice:
  andi r24, ~0x80
  lsl r24
  ret

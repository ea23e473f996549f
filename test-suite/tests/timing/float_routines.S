; Calls ROUTINE on the registers r18 to r27, and keeps its result.

  .comm in_registers, 10
  .comm result, 4

  .text
  .global main
  .type main, @function
main:
  .irp number, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27
  lds r\number, in_registers + \number - 18
  .endr
#ifdef __AVR_HAVE_JMP_CALL__
  call ROUTINE
#else
  rcall ROUTINE
#endif
  .irp number, 22, 23, 24, 25
  sts result + \number - 22, r\number
  .endr
  ret
  .size main, . - main

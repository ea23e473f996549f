void replaced(unsigned char value) {
  (void)value;
  asm volatile(".irp n, 18,19,20,21,22,23,24,25,26,27,30,31\nldi r\\n, 0x5a\n.endr"
               : : : "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "r26", "r27", "r30", "r31");
}

/* A benchmark's `main`, over and over, beside a UART that sends on PB0 with BIT cycles to a bit.
   INTEGRATED, C_HANDLER or NAKED_HANDLER says how; UART_ONLY leaves the benchmark out, and THREAD_ONLY
   the UART. */

#include <avr/interrupt.h>
#include <avr/io.h>
#include <takt.h>

#undef TAKT_SINGLE_PATH
#define TAKT_SINGLE_PATH static
#define main workload
static int main(void);
#include WORKLOAD
#undef main

uint8_t in_message[8];

static void secondary(void) {
  for (;;) {
    GPIOR1 = workload();
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
  }
}

#if defined INTEGRATED || defined UART_ONLY
TAKT_TIMED static void primary(void) {
  for (uint8_t next = 0;; next++) {
    uint8_t byte = in_message[next % 8];
    takt_after(BIT);
    PORTB = 0;
    for (uint8_t bit = 0; bit < 8; bit++, byte >>= 1) {
      takt_after(BIT);
      PORTB = byte & 1;
    }
    takt_after(BIT);
    PORTB = 1;
  }
}
#elif defined THREAD_ONLY
static void primary(void) {}
#elif defined C_HANDLER
/* These are quicker than variables in RAM. Neither handler spares the other pins. */
#define BYTE GPIOR0
#define BITS_LEFT GPIOR2
static uint8_t next;

ISR(TIMER0_COMPA_vect) {
  uint8_t left = BITS_LEFT;
  if (left) {
    BITS_LEFT = left - 1;
    uint8_t byte = BYTE;
    PORTB = byte;
    BYTE = byte >> 1 | 0x80;
  } else {
    BITS_LEFT = 9;
    PORTB = 0;
    BYTE = in_message[next++ % 8];
  }
}
#elif defined NAKED_HANDLER
/* It owns r2 to r6: the flags, the frame, the bits left and the next index. */
ISR(TIMER0_COMPA_vect, ISR_NAKED) {
  __asm__("out %0, r3\n in r2, __SREG__\n lsr r4\n ror r3\n dec r5\n breq 1f\n out __SREG__, r2\n reti\n"
          "1: push r30\n push r31\n"
          "ldi r30, 10\n mov r5, r30\n"
          "mov r30, r6\n inc r6\n andi r30, 7\n ldi r31, 0\n"
          "subi r30, lo8(-(in_message))\n sbci r31, hi8(-(in_message))\n"
          "ld r3, Z\n inc r4\n lsl r3\n rol r4\n"
          "pop r31\n pop r30\n out __SREG__, r2\n reti" ::"I"(_SFR_IO_ADDR(PORTB)));
}
#endif

int main(void) {
#ifdef NAKED_HANDLER
  __asm__ volatile("clr r3\n inc r3\n clr r4\n mov r5, r3\n clr r6");
#endif
#if defined C_HANDLER || defined NAKED_HANDLER
  TCCR0A = _BV(WGM01);
  TCCR0B = _BV(CS00);
  OCR0A = BIT - 1;
  TIMSK0 = _BV(OCIE0A);
  sei();
#endif
#if defined INTEGRATED || defined THREAD_ONLY
  TAKT_INTEGRATE(primary, secondary);
#elif defined UART_ONLY
  primary();
#else
  secondary();
#endif
}

/* The hardware UART, polled, at BAUD. */

#include <avr/io.h>
#include <stdint.h>
#include <takt.h>

static inline void serial_open(void) {
  UCSR0A = _BV(U2X0);
  UBRR0 = (F_CPU / 4 / BAUD - 1) / 2;
  UCSR0B = _BV(RXEN0) | _BV(TXEN0);
}

static inline uint8_t serial_read(void) {
  while (!(UCSR0A & _BV(RXC0))) {
  }
  return UDR0;
}

/* Is proved to look at least once in the time of a byte. */
static inline uint8_t serial_read_promptly(void) {
  while (!(UCSR0A & _BV(RXC0)))
    takt_latency(10 * F_CPU / BAUD);
  return UDR0;
}

static inline void serial_write(uint8_t byte) {
  while (!(UCSR0A & _BV(UDRE0))) {
  }
  UDR0 = byte;
}

// Exposes the fields of simavr's `avr_t`, whose layout only its header knows.

#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <stddef.h>

extern "C" {

struct TaktAvrFields {
  uint8_t *flash;
  size_t flash_size;
  uint8_t *data;
  size_t data_size;
  size_t ram_start;
  size_t return_address_size;
  uint8_t (*flags)[8];
  avr_flashaddr_t *pc;
  avr_cycle_count_t *cycle;
  const uint8_t *running_handlers;
};

TaktAvrFields takt_avr_fields(avr_t *avr) {
  return {avr->flash,       avr->flashend + 1u, avr->data,
          avr->ramend + 1u, avr->ioend + 1u,    avr->address_size,
          &avr->sreg,       &avr->pc,           &avr->cycle,
          &avr->interrupts.running_ptr};
}

bool takt_avr_step(avr_t *avr) {
  avr->state = cpu_Running;
  return avr_run(avr) == cpu_Running;
}

// By default simavr sleeps whenever a program polls the UART.
void takt_avr_never_sleep(avr_t *avr) {
  uint32_t flags = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
}

void takt_avr_receive(avr_t *avr, uint8_t byte) {
  avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), byte);
}

void takt_avr_silence() {
  avr_global_logger_set([](avr_t *, int, const char *, va_list) {});
}
}

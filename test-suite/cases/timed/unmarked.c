// RUN: not takt-cc -mmcu=atmega328p -c %s -o %t 2>&1 | FileCheck %s
// RUN: not takt-cc %{thumbv6m} -c %s -o %t 2>&1 | FileCheck --check-prefix=OTHER %s
// RUN: not avr-gcc -mmcu=atmega328p -I%include -c %s -o %t 2>&1 | FileCheck --check-prefix=GCC %s
// CHECK: `forgotten` holds or calls timed accesses{{.*}} mark it TAKT_TIMED
// OTHER: need an AVR
// GCC: needs the Takt plugin

#include <takt.h>

volatile char port;

void forgotten(void) {
  takt_after(10);
  port = 1;
}

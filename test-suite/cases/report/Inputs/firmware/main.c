#include <takt.h>

volatile char port;

TAKT_DEADLINE(77) int main(void) { return port; }

#include <math.h>
#include <string.h>
#include <takt.h>

const char text[] = "0x2a";
volatile int skipped;

TAKT_SINGLE_PATH int larger(int a, int b) { return a > b ? a : b; }

void _exit(int status) { for (;;) {} }

int main(void) { return larger(strlen(text + skipped), floorf(strlen(text + skipped) * 10.6f)); }

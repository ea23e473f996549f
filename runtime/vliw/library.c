/* The C library of VLIW machines.
 *
 * The plugin embeds this file as bitcode, and links in what a program uses and does not define itself. Names that
 * start with `__vliw_` are for the plugin, which also calls them for what the machine has no operation for.
 * Loads and stores need no alignment on these machines. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HELPER static inline __attribute__((always_inline))
#define INLINED __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))

/* Operations of the machine. */
void __vliw_putc(int byte);
[[noreturn]] void __vliw_exit(int status);

#include "process.h"
#include "strings.h"
#include "atomics.h"
#include "heap.h"
#include "numbers.h"
#include "random.h"
#include "exact_math.h"
#include "pairs.h"
#include "elementary.h"
#include "format.h"

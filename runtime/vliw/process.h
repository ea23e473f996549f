/* Starting, ending and failing. */

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* The plugin defines it. */
void __vliw_destruct(void);

int errno;

static void (*handlers[32])(void);
static unsigned handler_count;

char **__vliw_arguments(int first) {
    static char name[] = "program", *arguments[] = {name, NULL};
    return arguments + first;
}

[[noreturn]] void __vliw_leave(int status) {
    while (handler_count > 0)
        handlers[--handler_count]();
    __vliw_destruct();
    __vliw_exit(status);
}

int atexit(void (*handler)(void)) {
    if (handler_count == sizeof handlers / sizeof *handlers)
        return -1;
    handlers[handler_count++] = handler;
    return 0;
}

void exit(int status) {
    __vliw_leave(status);
}

void _Exit(int status) {
    __vliw_exit(status);
}

void abort(void) {
    __builtin_trap();
}

INLINED int putchar(int byte) {
    __vliw_putc(byte);
    return (unsigned char)byte;
}

HELPER void put_text(const char *text) {
    while (*text)
        __vliw_putc(*text++);
}

OUT_OF_LINE int puts(const char *text) {
    put_text(text);
    __vliw_putc('\n');
    return 1;
}

[[noreturn]] OUT_OF_LINE void __vliw_fail(const char *message) {
    put_text(message);
    __builtin_trap();
}

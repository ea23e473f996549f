/* <stdio.h> for VLIW machines.
   SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception */

#ifndef TAKT_VLIW_STDIO_H
#define TAKT_VLIW_STDIO_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EOF (-1)

/* Both streams are the program's one output. */
typedef struct __vliw_stream FILE;
#define stdout ((FILE *)1)
#define stderr ((FILE *)2)

int putchar(int);
int puts(const char *);
int putc(int, FILE *);
int fputc(int, FILE *);
int fputs(const char *__restrict, FILE *__restrict);
size_t fwrite(const void *__restrict, size_t, size_t, FILE *__restrict);
int fflush(FILE *);

int printf(const char *__restrict, ...);
int fprintf(FILE *__restrict, const char *__restrict, ...);
int sprintf(char *__restrict, const char *__restrict, ...);
int snprintf(char *__restrict, size_t, const char *__restrict, ...);
int vprintf(const char *__restrict, __builtin_va_list);
int vfprintf(FILE *__restrict, const char *__restrict, __builtin_va_list);
int vsprintf(char *__restrict, const char *__restrict, __builtin_va_list);
int vsnprintf(char *__restrict, size_t, const char *__restrict, __builtin_va_list);

#ifdef __cplusplus
}
#endif

#endif

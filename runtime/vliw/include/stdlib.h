/* <stdlib.h> for VLIW machines.
   SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception */

#ifndef TAKT_VLIW_STDLIB_H
#define TAKT_VLIW_STDLIB_H

#include <alloca.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647

__attribute__((__noreturn__)) void exit(int);
__attribute__((__noreturn__)) void _Exit(int);
__attribute__((__noreturn__)) void abort(void);
int atexit(void (*)(void));

void *malloc(size_t);
void *calloc(size_t, size_t);
void *realloc(void *, size_t);
void free(void *);

int abs(int);
long labs(long);
__extension__ long long llabs(long long);
int rand(void);
void srand(unsigned);

int atoi(const char *);
long atol(const char *);
long strtol(const char *, char **, int);
unsigned long strtoul(const char *, char **, int);
__extension__ long long strtoll(const char *, char **, int);
__extension__ unsigned long long strtoull(const char *, char **, int);

void qsort(void *, size_t, size_t, int (*)(const void *, const void *));
void *bsearch(const void *, const void *, size_t, size_t, int (*)(const void *, const void *));

#ifdef __cplusplus
}
#endif

#endif

/* <ctype.h> for VLIW machines.
   SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception */

#ifndef TAKT_VLIW_CTYPE_H
#define TAKT_VLIW_CTYPE_H

#ifdef __cplusplus
extern "C" {
#endif

int isalnum(int), isalpha(int), isblank(int), iscntrl(int), isdigit(int), isgraph(int), islower(int);
int isprint(int), ispunct(int), isspace(int), isupper(int), isxdigit(int), tolower(int), toupper(int);

#ifdef __cplusplus
}
#endif

#endif

/* <errno.h> for VLIW machines.
   SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception */

#ifndef TAKT_VLIW_ERRNO_H
#define TAKT_VLIW_ERRNO_H

#ifdef __cplusplus
extern "C" {
#endif

#define EDOM 33
#define ERANGE 34
#define EILSEQ 84

extern int errno;

#ifdef __cplusplus
}
#endif

#endif

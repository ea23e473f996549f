/* <alloca.h> for VLIW machines.
   SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception */

#ifndef TAKT_VLIW_ALLOCA_H
#define TAKT_VLIW_ALLOCA_H

#ifdef __cplusplus
extern "C" {
#endif

#define alloca(size) __builtin_alloca(size)

#ifdef __cplusplus
}
#endif

#endif

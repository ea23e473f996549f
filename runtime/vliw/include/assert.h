/* <assert.h> for VLIW machines. It has no guard, since NDEBUG may change.
   SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception */

#ifdef __cplusplus
extern "C"
#endif
__attribute__((__noreturn__)) void __vliw_fail(const char *);

#define __VLIW_QUOTE(text) #text
#define __VLIW_TEXT(macro) __VLIW_QUOTE(macro)

#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) \
  ((condition) ? (void)0 : __vliw_fail(__FILE__ ":" __VLIW_TEXT(__LINE__) ": assertion failed: " #condition "\n"))
#endif

#if !defined __cplusplus && __STDC_VERSION__ >= 201112L && __STDC_VERSION__ < 202311L
#define static_assert _Static_assert
#endif

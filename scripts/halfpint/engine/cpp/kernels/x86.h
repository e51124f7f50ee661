// x86 intrinsics: the real ones, or SIMDe's, with which any CPU can test every kernel.
#pragma once

#ifdef HALFPINT_SIMDE
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>
// SIMDe 0.7.4 gives this alias the wrong arguments.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#else
#include <immintrin.h>
#endif

// Keeps the compiler from regrouping integer sums, which costs it more registers than there are.
template <class Sums>
static inline Sums in_register(Sums sums) {
#ifndef HALFPINT_SIMDE
  asm("" : "+v"(sums));
#endif
  return sums;
}

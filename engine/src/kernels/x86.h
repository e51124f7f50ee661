// Includes the x86 intrinsics, or SIMDe's emulation of them, with which any CPU can test a kernel.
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

// Returns sums + more. Without the assembly, the compiler regroups integer sums, or copies each
// accumulator from register to register.
template <class Accumulator>
static inline Accumulator add_in_place(Accumulator sums, Accumulator more) {
#ifdef HALFPINT_SIMDE
  return sums + more;
#else
  asm("vpaddd %1, %0, %0" : "+v"(sums) : "v"(more));
  return sums;
#endif
}

// The same for 16-bit lanes.
static inline __m256i add_shorts_in_place(__m256i sums, __m256i more) {
#ifdef HALFPINT_SIMDE
  return _mm256_add_epi16(sums, more);
#else
  asm("vpaddw %1, %0, %0" : "+x"(sums) : "x"(more));
  return sums;
#endif
}

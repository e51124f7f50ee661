// x86 intrinsics: the real ones, or SIMDe's, with which any CPU can test every kernel.
#pragma once

#ifdef HALFPINT_SIMDE
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>
using __mmask64 = simde__mmask64;
#else
#include <immintrin.h>
#endif

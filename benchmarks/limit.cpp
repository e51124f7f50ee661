// Prints how many 8-bit operations a second one core can do, by multiply-adds on registers.
// A multiplication and an addition count as two. Build it with -O2 -march=native.
#include <algorithm>
#include <chrono>
#include <cstdio>

#if defined(__AVX512BW__)
#include <immintrin.h>
using Vector = __m512i;
#define WIDE(name) _mm512_##name
#elif defined(__AVX2__)
#include <immintrin.h>
using Vector = __m256i;
#define WIDE(name) _mm256_##name
#else
#include <arm_neon.h>
using Vector = int32x4_t;
#endif

// Hides a value from the optimizer, so that the work on it cannot be hoisted or removed.
inline Vector opaque(Vector value) {
#ifdef WIDE
  asm volatile("" : "+v"(value));
#else
  asm volatile("" : "+w"(value));
#endif
  return value;
}

inline Vector multiply_add(Vector sums, Vector a, Vector b) {
#if defined(__AVX512VNNI__)
  return _mm512_dpbusd_epi32(sums, a, b);
#elif defined(WIDE)
  return WIDE(add_epi32)(sums, WIDE(madd_epi16)(WIDE(maddubs_epi16)(a, b), WIDE(set1_epi16)(1)));
#else
  return vdotq_s32(sums, (int8x16_t)a, (int8x16_t)b);
#endif
}

int main() {
  constexpr int kSums = 12, kSteps = 200000;
  double shortest = 1;
  for (int round = 0; round < 500; ++round) {
    Vector sums[kSums] = {}, a = {}, b = opaque(a);
    const auto start = std::chrono::steady_clock::now();
    for (int step = 0; step < kSteps; ++step)
#pragma GCC unroll 16
      for (int i = 0; i < kSums; ++i) sums[i] = opaque(multiply_add(sums[i], a = opaque(a), b));
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    shortest = std::min(shortest, time.count());
  }
  std::printf("%.0f\n", 2.0 * sizeof(Vector) * kSums * kSteps / shortest);
}

// Prints how many 8-bit operations a second one core can do: its multiply-add, on registers alone.
// A multiplication and an addition count as two. Build it with -O2 -march=native.
#include <algorithm>
#include <chrono>
#include <cstdio>

#if defined(__AVX512BW__)
#include <immintrin.h>
using Words = __m512i;
#define WIDE(name) _mm512_##name
#elif defined(__AVX2__)
#include <immintrin.h>
using Words = __m256i;
#define WIDE(name) _mm256_##name
#else
#include <arm_neon.h>
using Words = int32x4_t;
#endif

// Makes the compiler forget a value, so that it has to do the work again.
inline Words forgotten(Words words) {
#ifdef WIDE
  asm volatile("" : "+v"(words));
#else
  asm volatile("" : "+w"(words));
#endif
  return words;
}

inline Words multiply_add(Words sums, Words a, Words b) {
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
    Words sums[kSums] = {}, a = {}, b = forgotten(a);
    const auto start = std::chrono::steady_clock::now();
    for (int step = 0; step < kSteps; ++step)
#pragma GCC unroll 16
      for (int i = 0; i < kSums; ++i)
        sums[i] = forgotten(multiply_add(sums[i], a = forgotten(a), b));
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    shortest = std::min(shortest, time.count());
  }
  std::printf("%.0f\n", 2.0 * sizeof(Words) * kSums * kSteps / shortest);
}

#include "dispatch.h"

#ifdef HALFPINT_SIMDE
#define CPU_HAS(feature) true
#else
#define CPU_HAS(feature) __builtin_cpu_supports(feature)
#endif

namespace halfpint {

std::vector<Kernel> supported_kernels() {
  std::vector<Kernel> kernels;
#ifdef HALFPINT_X86
  const bool has_avx2 = CPU_HAS("avx2") && CPU_HAS("fma");
  const RowOps* rows = &avx2::kRowOps;
#ifdef HALFPINT_AVX512
  const bool has_avx512 = has_avx2 && CPU_HAS("avx512f") && CPU_HAS("avx512bw");
  const bool has_vnni = has_avx512 && CPU_HAS("avx512vnni");
  if (has_vnni && CPU_HAS("avx512bf16"))
    kernels.push_back({"avx512-bf16", rows, avx512::multiply_fp32, avx512::multiply_int8_vnni,
                       avx512::multiply_bf16});
  if (has_vnni)
    kernels.push_back(
        {"avx512-vnni", rows, avx512::multiply_fp32, avx512::multiply_int8_vnni, nullptr});
  if (has_avx512)
    kernels.push_back({"avx512-bw", rows, avx512::multiply_fp32, avx512::multiply_int8, nullptr});
#endif
  if (has_avx2)
    kernels.push_back({"avx2", rows, avx2::multiply_fp32, avx2::multiply_int8, nullptr});
#endif
  kernels.push_back(
      {"portable", &portable::kRowOps, portable::multiply_fp32, portable::multiply_int8, nullptr});
  return kernels;
}

}  // namespace halfpint

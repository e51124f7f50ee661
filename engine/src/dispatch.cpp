#include "halfpint/dispatch.h"

#include <algorithm>
#include <stdexcept>

#include "kernels/entry_points.h"

#if defined(HALFPINT_NEON) && defined(__linux__)
#include <sys/auxv.h>
#endif

#ifdef HALFPINT_SIMDE
#define CPU_HAS(feature) true
#define CPU_IS(vendor) true
#else
#define CPU_HAS(feature) __builtin_cpu_supports(feature)
#define CPU_IS(vendor) __builtin_cpu_is(vendor)
#endif

namespace halfpint {
namespace {

#ifdef HALFPINT_X86
void add_x86_kernels(std::vector<Kernel>& kernels) {
  if (!CPU_HAS("avx2") || !CPU_HAS("fma")) return;
  const RowOps* row_ops = &avx2::kRowOps;
  IntegerOps int8{kUnsignedOffset, avx2::quantize_row_split_outliers, avx2::gemm_int8};
  int8.quantize_for_small_pairs = avx2::quantize_row_for_small_pairs;
  const IntegerOps int4{kNibbleOffset, avx2::quantize_row_for_int4, avx2::gemm_int4, 0.35f};
  kernels.push_back(
      {"avx2", row_ops, avx2::gemm_fp32, int8, nullptr, int4, {avx2::attend_block, 8}});
#ifdef HALFPINT_AVX512
  if (!CPU_HAS("avx512f") || !CPU_HAS("avx512bw")) return;
  int8.gemm = avx512::gemm_int8;
  const BlockAttention attention{avx512::attend_block, 16};
  kernels.push_back({"avx512-bw", row_ops, avx512::gemm_fp32, int8, nullptr, {}, attention});

  if (!CPU_HAS("avx512vnni")) return;
  int8 = {kUnsignedOffset, avx512::quantize_row, avx512::gemm_int8_vnni, 0.25f};
  kernels.push_back({"avx512-vnni", row_ops, avx512::gemm_fp32, int8, nullptr, {}, attention});

  if (!CPU_HAS("avx512bf16")) return;
  // AMD's bf16 instruction does twice the work of an fp32 one in the same time. Intel's does not.
  kernels.insert(
      kernels.end() - (CPU_IS("amd") ? 0 : 1),
      {"avx512-bf16", row_ops, avx512::gemm_fp32, int8, avx512::gemm_bf16, {}, attention});
#endif
}
#endif

#ifdef HALFPINT_NEON
bool has_dotprod() {
#if defined(__APPLE__)
  return true;  // Every Arm Mac has the dot-product instructions.
#elif defined(__linux__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
  return false;
#endif
}
#endif

}  // namespace

std::vector<Kernel> supported_kernels() {
  const RowOps* row_ops = &portable::kRowOps;
  IntegerOps int8{0, portable::quantize_row, portable::gemm_int8};
  std::vector<Kernel> kernels{{"portable", row_ops, portable::gemm_fp32, int8}};
#ifdef HALFPINT_X86
  add_x86_kernels(kernels);
#endif
#ifdef HALFPINT_NEON
  int8 = {0, portable::quantize_row, neon::gemm_int8, 0.25f};
  if (has_dotprod()) kernels.push_back({"neon", row_ops, neon::gemm_fp32, int8});
#endif
#ifdef __wasm_simd128__
  int8.gemm = wasm::gemm_int8;
  kernels.push_back({"wasm", row_ops, portable::gemm_fp32, int8});
#endif
  std::reverse(kernels.begin(), kernels.end());
  return kernels;
}

Kernel find_kernel(const std::string& name) {
  std::string names;
  for (const Kernel& kernel : supported_kernels()) {
    if (name.empty() || name == kernel.name) return kernel;
    names += (names.empty() ? "" : ", ") + std::string(kernel.name);
  }
  throw std::invalid_argument("this CPU lacks the kernel " + name + ". Use one of: " + names + ".");
}

}  // namespace halfpint

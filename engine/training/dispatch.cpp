#include "dispatch.h"

#ifdef HALFPINT_AMX
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace halfpint::training {
namespace {

#ifdef HALFPINT_AMX
// Linux lets a process use AMX only once it has asked, because the tiles enlarge every context
// switch. The request fails on a CPU without them.
bool enable_amx() {
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  return __builtin_cpu_supports("amx-bf16") &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

}  // namespace

std::vector<const Kernel*> supported_kernels() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return {};
  static const Kernel avx2{"avx2", kAvx2Gemm, kAvx2Ops};
  std::vector<const Kernel*> kernels{&avx2};
#ifdef HALFPINT_AVX512
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw")) return kernels;
  static const Kernel avx512{"avx512", kAvx512Gemm, kAvx512Ops};
  kernels.insert(kernels.begin(), &avx512);

  if (!__builtin_cpu_supports("avx512bf16")) return kernels;
  // AMD's bf16 instruction does twice the work of an fp32 one in the same time. Intel's does not.
  static const Kernel avx512_bf16{"avx512-bf16", kAvx512Bf16Gemm, kAvx512Ops};
  kernels.insert(kernels.begin() + (__builtin_cpu_is("amd") ? 0 : 1), &avx512_bf16);
#endif
#ifdef HALFPINT_AMX
  static const Kernel amx{"amx", kAmxGemm, kAvx512Ops};
  if (enable_amx()) kernels.insert(kernels.begin(), &amx);
#endif
  return kernels;
}

}  // namespace halfpint::training

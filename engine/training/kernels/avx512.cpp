#include "fused_ops.h"
#include "gemm.h"

namespace halfpint::training {

const FusedOps kAvx512Ops = kLocalOps;
const GemmOps kAvx512Gemm = {1, pack<Fp32Format>, gemm<multiply_block<Fma>, 2 * kBlock, 16, 384>};

}  // namespace halfpint::training

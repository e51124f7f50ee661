#include "fused_ops.h"
#include "gemm.h"

namespace halfpint::training {

const FusedOps kAvx512Ops = kLocalOps;
const GemmOps kAvx512Gemm = {1, pack<Fp32Format>, gemm<multiply_block<Fma>, 12, 384>};

}  // namespace halfpint::training

#include "fused_ops.h"
#include "gemm.h"

namespace halfpint::training {

const FusedOps kAvx2Ops = kLocalOps;
const GemmOps kAvx2Gemm = {1, pack<Fp32Format>, gemm<multiply_block<Fma>, kBlock, 16, 128>};

}  // namespace halfpint::training

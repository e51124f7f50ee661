// Declares the functions that each kernel source defines. dispatch.cpp assembles them into kernels.
#pragma once

#include "halfpint/kernel.h"

namespace halfpint {

namespace portable {
extern const RowOps kRowOps;
QuantizeRowFn quantize_row;
GemmFn gemm_fp32, gemm_int8;
}  // namespace portable

namespace neon {
GemmFn gemm_fp32, gemm_int8;
}

namespace wasm {
GemmFn gemm_int8;
}

namespace avx2 {
extern const RowOps kRowOps;
QuantizeRowFn quantize_row_split_outliers, quantize_row_for_small_pairs, quantize_row_for_int4;
GemmFn gemm_fp32, gemm_int8, gemm_int4;
void attend_block(const QueryBlock&);
}  // namespace avx2

namespace avx512 {
QuantizeRowFn quantize_row;
GemmFn gemm_fp32, gemm_int8, gemm_int8_vnni, gemm_bf16;
void attend_block(const QueryBlock&);
}  // namespace avx512

}  // namespace halfpint

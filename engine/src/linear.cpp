#include "halfpint/linear.h"

#include <algorithm>

#include "kernels/vectors.h"

namespace halfpint {
namespace {

using FourWords = Vector<uint32_t, 4 * kWordBytes>;

// Transposes the first `words` words of four matrix rows into four columns of a panel.
void interleave(const uint32_t* const (&rows)[4], size_t words, uint32_t* columns) {
  size_t word = 0;
  for (; word + 4 <= words; word += 4) {
    const auto low = [](FourWords a, FourWords b) { return FourWords{a[0], b[0], a[1], b[1]}; };
    const auto high = [](FourWords a, FourWords b) { return FourWords{a[2], b[2], a[3], b[3]}; };
    const FourWords a = load<FourWords>(rows[0] + word), b = load<FourWords>(rows[1] + word);
    const FourWords c = load<FourWords>(rows[2] + word), d = load<FourWords>(rows[3] + word);
    store(low(low(a, c), low(b, d)), columns + word * kPanelOutputs);
    store(high(low(a, c), low(b, d)), columns + (word + 1) * kPanelOutputs);
    store(low(high(a, c), high(b, d)), columns + (word + 2) * kPanelOutputs);
    store(high(high(a, c), high(b, d)), columns + (word + 3) * kPanelOutputs);
  }
  for (; word < words; ++word)
    for (size_t row = 0; row < 4; ++row) columns[word * kPanelOutputs + row] = rows[row][word];
}

}  // namespace

template <class Value>
Value* QuantizedInput::reserve(Buffer<Value>& values, size_t stride) {
  grow(values, count() * stride);
  values_ = values.data();
  stride_ = stride * sizeof(Value);
  return values.data();
}

void QuantizedInput::assign(const Activations& x) {
  const Kernel& kernel = backend_.kernel;
  const size_t rows = x.count(), stride = x.stride(), width = backend_.padded(x.width());
  row_params_.resize(rows);
  words_ = width / backend_.inputs_per_word;
  sparse_ = false;

  if (backend_.dtype == Dtype::int8) {
    const size_t row_bytes = stride + stride / kGroupInputs * kWordBytes;
    int8_t* integers = reserve(int8_, row_bytes);
    grow(outliers_, rows * words_ + kSparseSlack);
    SparseWord* outliers = outliers_.data();
    for (size_t row = 0; row < rows; ++row) {
      new (&row_params_[row]) RowQuantParams(  // In place: a copy would wait for the stores.
          backend_.quantize(x[row], width, integers + row * row_bytes, outliers));
      outliers += row_params_[row].sparse_end - row_params_[row].sparse_begin;
    }
  } else if (backend_.storage == Storage::bf16) {
    kernel.row_ops->narrow_to_bf16(x[0], rows * stride, reserve(bf16_, stride));
  } else if (backend_.dtype == Dtype::bf16) {
    kernel.row_ops->round_to_bf16(x[0], rows * stride, reserve(bf16_as_floats_, stride));
  } else {
    values_ = x[0];
    stride_ = stride * sizeof(float);
  }
}

void QuantizedInput::sparsify() {
  const bool is_int8 = backend_.dtype == Dtype::int8;
  const auto limit = size_t(backend_.sparse_threshold * float(count() * words_));
  grow(nonzero_words_, limit + 2 * words_ + kSparseSlack);  // A word may have an outlier.
  sparse_params_ = row_params_;

  SparseWord* next = nonzero_words_.data();
  for (size_t row = 0; row < count(); ++row) {
    RowQuantParams& params = sparse_params_[row];
    const SparseWord* const first = next;
    if (is_int8) next = std::copy(params.sparse_begin, params.sparse_end, next);
    const char* const values = static_cast<const char*>(values_) + row * stride_;
    next = backend_.kernel.row_ops->list_nonzero_words(values, words_, next);
    if (next > nonzero_words_.data() + limit) return;
    params.sparse_begin = first, params.sparse_end = next;
  }
  row_params_.swap(sparse_params_);
  sparse_ = true;
}

Linear::Linear(const Matrix& matrix) : outputs_(matrix.outputs()) {
  pack(matrix, [](size_t output) { return output; }, 0);
}

void Linear::assign(const Matrix& matrix, const Ids& outputs) {
  outputs_ = outputs.size();
  pack(matrix, [&](size_t output) { return static_cast<size_t>(outputs[output]); }, -INFINITY);
}

template <class RowOf>
void Linear::pack(const Matrix& matrix, RowOf row_of, float padding_bias) {
  const size_t padded = round_up(outputs_, kOutputMultiple);
  words_ = matrix.words();
  grow(packed_, padded * words_);
  scales_.assign(padded, 0);
  bias_.assign(padded, padding_bias);
  for (size_t output = 0; output < outputs_; ++output) {
    scales_[output] = matrix.scale(row_of(output));
    bias_[output] = matrix.bias(row_of(output));
  }

  // The padding repeats the last row, with a scale of zero.
  const auto row = [&](size_t output) { return matrix[row_of(std::min(output, outputs_ - 1))]; };
  for (size_t output = 0; output < padded; output += 4) {
    const size_t in_panel = output % kPanelOutputs;
    interleave({row(output), row(output + 1), row(output + 2), row(output + 3)}, words_,
               &packed_[(output - in_panel) * words_ + in_panel]);
  }
}

void Linear::apply(const QuantizedInput& x, Activations& results, float clamp_min) const {
  results.resize(x.count(), outputs_);
  apply(x, {0, x.count()}, {0, padded_outputs()}, results[0], results.stride(), clamp_min);
}

void Linear::apply(const QuantizedInput& x, Range rows, Range outputs, float* results,
                   size_t stride, float clamp_min) const {
  const char* inputs = static_cast<const char*>(x.values_) + rows.first * x.stride_;
  const char* weights = reinterpret_cast<const char*>(packed_.data() + outputs.first * words_);
  x.backend_.gemm({inputs, x.stride_, x.row_params_.data() + rows.first, rows.count, x.sparse_,
                   weights, words_, outputs.count, scales_.data() + outputs.first,
                   bias_.data() + outputs.first, clamp_min, results, stride});
}

}  // namespace halfpint

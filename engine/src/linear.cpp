#include "halfpint/linear.h"

#include <algorithm>

#include "kernels/vectors.h"

namespace halfpint {
namespace {

constexpr float kFloatSparseThreshold = 0.3f;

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
  words_ = width / backend_.values_per_word();
  sparse_ = false;

  if (backend_.dtype == Dtype::int8) {
    int8_t* integers = reserve(int8_, stride);
    grow(outliers_, rows * width / kWordBytes);
    SparseWord* outliers = outliers_.data();
    for (size_t row = 0; row < rows; ++row) {
      row_params_[row] = kernel.int8.quantize(x[row], width, integers + row * stride, outliers);
      outliers += row_params_[row].sparse_end - row_params_[row].sparse_begin;
    }
  } else if (backend_.storage() == Dtype::bf16) {
    kernel.row_ops->narrow_to_bf16(x[0], rows * stride, reserve(bf16_, stride));
  } else if (backend_.dtype == Dtype::bf16) {
    kernel.row_ops->round_to_bf16(x[0], rows * stride, reserve(bf16_as_floats_, stride));
  } else {
    values_ = x[0];
    stride_ = stride * sizeof(float);
  }
}

void QuantizedInput::sparsify() {
  const auto word_reader = [&](size_t row) {
    const char* first = static_cast<const char*>(values_) + row * stride_;
    return [first](size_t word) { return load<int32_t>(first + word * kWordBytes); };
  };
  const size_t words = words_;
  size_t nonzero = 0;
  for (size_t row = 0; row < count(); ++row) {
    const auto word_at = word_reader(row);
    uint32_t row_nonzero = 0;
    for (size_t word = 0; word < words; ++word) row_nonzero += word_at(word) != 0;
    nonzero += row_nonzero;
  }
  const bool is_int8 = backend_.dtype == Dtype::int8;
  const float threshold = is_int8 ? backend_.kernel.int8.sparse_threshold : kFloatSparseThreshold;
  sparse_ = float(nonzero) < threshold * float(count() * words);
  if (!sparse_) return;

  grow(nonzero_words_, 2 * nonzero + 1);  // Only a nonzero word can have an outlier.
  SparseWord* next = nonzero_words_.data();
  for (size_t row = 0; row < count(); ++row) {
    RowQuantParams& params = row_params_[row];
    const SparseWord* first = next;
    if (is_int8) next = std::copy(params.sparse_begin, params.sparse_end, next);
    const auto word_at = word_reader(row);
    for (uint32_t word = 0; word < words; ++word) {
      const int32_t inputs = word_at(word);
      *next = {word, inputs};
      next += inputs != 0;  // A branch here could not be predicted.
    }
    params.sparse_begin = first, params.sparse_end = next;
  }
}

Linear::Linear(const Matrix& matrix) : outputs_(matrix.outputs()) {
  pack(matrix, [](size_t output) { return output; }, 0);
}

Linear::Linear(const Matrix& matrix, const Ids& outputs) : outputs_(outputs.size()) {
  pack(matrix, [&](size_t output) { return static_cast<size_t>(outputs[output]); }, -INFINITY);
}

template <class RowOf>
void Linear::pack(const Matrix& matrix, RowOf row_of, float padding_bias) {
  const size_t padded = round_up(outputs_, kOutputMultiple);
  words_ = matrix.words();
  packed_.resize(padded * words_);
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
  apply(x, {0, x.count(), results[0], results.stride()}, clamp_min);
}

void Linear::apply(const QuantizedInput& x, const RowRange& rows, float clamp_min) const {
  const char* inputs = static_cast<const char*>(x.values_) + rows.first * x.stride_;
  x.backend_.gemm()({inputs, x.stride_, x.row_params_.data() + rows.first, rows.count, x.sparse_,
                     reinterpret_cast<const char*>(packed_.data()), words_, padded_outputs(),
                     scales_.data(), bias_.data(), clamp_min, rows.results, rows.stride});
}

}  // namespace halfpint

#include "halfpint/linear.h"

#include <algorithm>

#include "kernels/vectors.h"

namespace halfpint {
namespace {

constexpr float kSparseFloatsBelow = 0.3f;

using Four = Vector<uint32_t, 4 * kWordBytes>;

// Moves `words` words of four rows to their columns in a panel.
void interleave(const uint32_t* const (&rows)[4], size_t words, uint32_t* columns) {
  size_t word = 0;
  for (; word + 4 <= words; word += 4) {
    const auto low = [](Four a, Four b) { return Four{a[0], b[0], a[1], b[1]}; };
    const auto high = [](Four a, Four b) { return Four{a[2], b[2], a[3], b[3]}; };
    const Four a = load<Four>(rows[0] + word), b = load<Four>(rows[1] + word);
    const Four c = load<Four>(rows[2] + word), d = load<Four>(rows[3] + word);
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
Value* Operand::make_room(Buffer<Value>& values, size_t stride) {
  grow(values, count() * stride);
  values_ = values.data();
  stride_ = stride * sizeof(Value);
  return values.data();
}

void Operand::assign(const Rows& x) {
  const Kernel& kernel = arithmetic_.kernel;
  const size_t rows = x.count(), stride = x.stride(), width = arithmetic_.padded(x.width());
  facts_.resize(rows);
  words_ = width / arithmetic_.per_word();
  sparse_ = false;

  if (arithmetic_.dtype == Dtype::int8) {
    int8_t* integers = make_room(integers_, stride);
    grow(spills_, rows * width / kWordBytes);
    Spill* spills = spills_.data();
    for (size_t row = 0; row < rows; ++row) {
      facts_[row] = kernel.int8.round(x[row], width, integers + row * stride, spills);
      spills += facts_[row].spills_end - facts_[row].spills;
    }
  } else if (arithmetic_.storage() == Dtype::bf16) {
    kernel.rows->narrow_to_bf16(x[0], rows * stride, make_room(halves_, stride));
  } else if (arithmetic_.dtype == Dtype::bf16) {
    kernel.rows->round_to_bf16(x[0], rows * stride, make_room(floats_, stride));
  } else {
    values_ = x[0];
    stride_ = stride * sizeof(float);
  }
}

void Operand::skip_zeros() {
  const auto word_of = [&](size_t row) {
    const char* first = static_cast<const char*>(values_) + row * stride_;
    return [first](size_t word) { return load<int32_t>(first + word * kWordBytes); };
  };
  const size_t words = words_;
  size_t used = 0;
  for (size_t row = 0; row < count(); ++row) {
    const auto at = word_of(row);
    uint32_t own = 0;
    for (size_t word = 0; word < words; ++word) own += at(word) != 0;
    used += own;
  }
  const bool integers = arithmetic_.dtype == Dtype::int8;
  const float limit = integers ? arithmetic_.kernel.int8.sparse_below : kSparseFloatsBelow;
  sparse_ = float(used) < limit * float(count() * words);
  if (!sparse_) return;

  grow(used_words_, 2 * used + 1);  // Only a word that is in use can have a spill.
  Spill* next = used_words_.data();
  for (size_t row = 0; row < count(); ++row) {
    RowFacts& facts = facts_[row];
    const Spill* first = next;
    if (integers) next = std::copy(facts.spills, facts.spills_end, next);
    const auto at = word_of(row);
    for (uint32_t word = 0; word < words; ++word) {
      const int32_t inputs = at(word);
      *next = {word, inputs};
      next += inputs != 0;  // A branch here could not be predicted.
    }
    facts.spills = first, facts.spills_end = next;
  }
}

Linear::Linear(const Matrix& matrix) : outputs_(matrix.outputs()) {
  pack(matrix, [](size_t output) { return output; }, 0);
}

Linear::Linear(const Matrix& matrix, const Ids& outputs) : outputs_(outputs.size()) {
  pack(matrix, [&](size_t output) { return static_cast<size_t>(outputs[output]); }, -INFINITY);
}

template <class RowOf>
void Linear::pack(const Matrix& matrix, RowOf row_of, float padding) {
  const size_t padded = round_up(outputs_, kOutputMultiple);
  words_ = matrix.words();
  packed_.resize(padded * words_);
  scales_.assign(padded, 0);
  bias_.assign(padded, padding);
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

void Linear::apply(const Operand& x, Rows& results, float floor) const {
  results.resize(x.count(), outputs_);
  apply(x, {0, x.count(), results[0], results.stride()}, floor);
}

void Linear::apply(const Operand& x, const Block& block, float floor) const {
  const char* inputs = static_cast<const char*>(x.values_) + block.first * x.stride_;
  x.arithmetic_.multiply()({inputs, x.stride_, x.facts_.data() + block.first, block.count,
                            x.sparse_, reinterpret_cast<const char*>(packed_.data()), words_,
                            padded_outputs(), scales_.data(), bias_.data(), floor, block.results,
                            block.stride});
}

}  // namespace halfpint

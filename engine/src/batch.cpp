#include "halfpint/batch.h"

#include <algorithm>
#include <utility>

namespace halfpint {
namespace {

// Sentences are encoded about this many tokens at a time, so that their rows stay in the cache.
constexpr size_t kEncodedTogether = 64;

}  // namespace

Batch::Batch(const Model& model, const std::vector<Ids>& sources, size_t slots, const Poll& poll,
             bool use_shortlist)
    : model_(model),
      ops_(*model.arithmetic.kernel.rows),
      poll_(poll),
      output_(model, use_shortlist && model.shortlist, sources),
      starts_{0},
      layers_(model.decoder.size()),
      operand_(model.arithmetic) {
  for (size_t first = 0, end = 1; end <= sources.size(); ++end) {
    starts_.push_back(starts_.back() + sources[end - 1].size());
    if (starts_[end] - starts_[first] >= kEncodedTogether || end == sources.size())
      encode(sources, std::exchange(first, end), end);
  }
  for (LayerState& state : layers_) {
    if (model.shape.ssru)
      state.ssru.resize_zeroed(slots, model.shape.width);
    else
      state.targets.resize(slots);
  }
}

void Batch::encode(const std::vector<Ids>& sources, size_t first, size_t end) {
  x_.resize_zeroed(starts_[end] - starts_[first], model_.shape.width);
  sentence_of_row_.clear();
  for (size_t sentence = first; sentence < end; ++sentence)
    for (size_t position = 0; position < sources[sentence].size(); ++position) {
      model_.embed(sources[sentence][position], position, x_[sentence_of_row_.size()]);
      sentence_of_row_.push_back(sentence);
    }
  operand_.assign(x_);

  for (const EncoderLayer& layer : model_.encoder) {
    fresh_tokens_.keys.clear(), fresh_tokens_.values.clear();
    project(layer.attention, fresh_, fresh_tokens_);
    attend(layer.attention, [&](size_t row) {
      const size_t* bounds = &starts_[sentence_of_row_[row]];
      return fresh_tokens_.slice(bounds[0] - starts_[first], bounds[1] - starts_[first]);
    });
    feed_forward(layer.feed_forward);
  }
  for (size_t index = 0; index < layers_.size(); ++index) {
    LayerState& state = layers_[index];
    project(model_.decoder[index].context, state.encoded.emplace_back(), state.source);
  }
}

Rows& Batch::step(const std::vector<Cursor>& cursors) {
  x_.resize_zeroed(cursors.size(), model_.shape.width);
  sentence_of_row_.clear();
  for (const Cursor& cursor : cursors) {
    model_.embed(cursor.previous, position_, x_[sentence_of_row_.size()]);
    sentence_of_row_.push_back(cursor.sentence);
  }
  ++position_;
  operand_.assign(x_);

  for (size_t index = 0; index < layers_.size(); ++index) {
    const DecoderLayer& layer = model_.decoder[index];
    LayerState& state = layers_[index];
    if (const Ssru* ssru = std::get_if<Ssru>(&layer.history))
      advance(*ssru, state, cursors);
    else
      advance(std::get<Attention>(layer.history), state, cursors);
    attend(layer.context, [&](size_t row) {
      const size_t* bounds = &starts_[sentence_of_row_[row]];
      return state.source.slice(bounds[0], bounds[1]);
    });
    feed_forward(layer.feed_forward);
  }
  output_.apply(operand_, sentence_of_row_, logits_);
  return logits_;
}

void Batch::copy_slot(size_t from, size_t to) {
  for (LayerState& state : layers_) {
    if (model_.shape.ssru)
      std::copy_n(state.ssru[from], model_.shape.width, state.ssru[to]);
    else
      state.targets[to] = state.targets[from];
  }
}

void Batch::advance(const Ssru& block, LayerState& state, const std::vector<Cursor>& cursors) {
  block.candidate.apply(operand_, change_);
  block.gate.apply(operand_, inner_);
  for (size_t row = 0; row < cursors.size(); ++row)
    ops_.ssru(change_[row], inner_[row], state.ssru[cursors[row].slot], x_.width());
  add_and_norm(block.norm);
}

void Batch::advance(const Attention& block, LayerState& state, const std::vector<Cursor>& cursors) {
  project(block, state.steps.emplace_back());
  for (size_t row = 0; row < cursors.size(); ++row)
    state.targets[cursors[row].slot].add(state.steps.back(), row);
  attend(block, [&](size_t row) { return state.targets[cursors[row].slot].slice(0, position_); });
}

template <class MemoryOfRow>
void Batch::attend(const Attention& block, MemoryOfRow memory_of) {
  const size_t heads = model_.shape.heads, width = x_.width();
  block.query.apply(operand_, inner_);
  mixed_.resize_zeroed(x_.count(), width);
  for (size_t row = 0; row < x_.count(); ++row) {
    const Memory memory = memory_of(row);
    scores_.resize(1, 4 * memory.length);
    ops_.attend(inner_[row], memory, heads, width / heads, scores_[0], mixed_[row]);
  }
  operand_.assign(mixed_);
  block.output.apply(operand_, change_);
  add_and_norm(block.norm);
}

void Batch::feed_forward(const FeedForward& block) {
  if (model_.shape.swish) {
    block.expand.apply(operand_, inner_);
    ops_.swish(inner_[0], inner_.count() * inner_.stride());
  } else {
    block.expand.apply(operand_, inner_, /*floor=*/0);
  }
  operand_.assign(inner_);
  if (!model_.shape.swish) operand_.skip_zeros();
  block.contract.apply(operand_, change_);
  add_and_norm(block.norm);
  poll_();
}

void Batch::add_and_norm(const Norm& norm) {
  for (size_t row = 0; row < x_.count(); ++row)
    ops_.add_and_norm(x_[row], change_[row], norm.gain.data(), norm.bias.data(), x_.width());
  operand_.assign(x_);
}

void Batch::project(const Attention& block, KeysAndValues& memory) {
  block.key.apply(operand_, memory.keys);
  block.value.apply(operand_, memory.values);
}

void Batch::project(const Attention& block, KeysAndValues& memory, Tokens& tokens) {
  project(block, memory);
  for (size_t row = 0; row < x_.count(); ++row) tokens.add(memory, row);
}

}  // namespace halfpint

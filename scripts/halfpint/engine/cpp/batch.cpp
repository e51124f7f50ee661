#include "batch.h"

#include <algorithm>

namespace halfpint {

Batch::Batch(const Model& model, const std::vector<Ids>& sources, size_t slots, bool use_shortlist)
    : model_(model),
      ops_(*model.arithmetic.kernel.rows),
      output_(model, use_shortlist && model.shortlist ? &*model.shortlist : nullptr, sources),
      starts_{0},
      layers_(model.decoder.size()),
      operand_(model.arithmetic) {
  for (size_t sentence = 0; sentence < sources.size(); ++sentence) {
    starts_.push_back(starts_.back() + sources[sentence].size());
    sentence_of_row_.resize(starts_.back(), sentence);
  }
  x_.resize(starts_.back(), model.shape.width);
  for (size_t row = 0; row < x_.count(); ++row) {
    const size_t sentence = sentence_of_row_[row], position = row - starts_[sentence];
    model.embed(sources[sentence][position], position, x_[row]);
  }
  operand_.assign(x_);
  for (const EncoderLayer& layer : model.encoder) encode_layer(layer);

  for (size_t index = 0; index < layers_.size(); ++index) {
    LayerState& state = layers_[index];
    project(model.decoder[index].context, state.source);
    if (model.shape.ssru)
      state.ssru.resize(slots, model.shape.width);
    else
      state.targets.resize(slots);
  }
}

Rows& Batch::step(const std::vector<Cursor>& cursors) {
  x_.resize(cursors.size(), model_.shape.width);
  for (size_t row = 0; row < cursors.size(); ++row)
    model_.embed(cursors[row].previous, position_, x_[row]);
  ++position_;
  operand_.assign(x_);

  for (size_t index = 0; index < layers_.size(); ++index) {
    const DecoderLayer& layer = model_.decoder[index];
    LayerState& state = layers_[index];
    if (const Ssru* ssru = std::get_if<Ssru>(&layer.history))
      advance(*ssru, state, cursors);
    else
      advance(std::get<Attention>(layer.history), state, cursors);
    attend(layer.context,
           [&](size_t row) { return source_of(cursors[row].sentence, state.source); });
    feed_forward(layer.feed_forward);
  }
  output_.apply(operand_, logits_);
  for (size_t row = 0; row < cursors.size(); ++row)
    output_.narrow(cursors[row].sentence, logits_[row]);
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

void Batch::encode_layer(const EncoderLayer& layer) {
  project(layer.attention, fresh_);
  attend(layer.attention, [&](size_t row) { return source_of(sentence_of_row_[row], fresh_); });
  feed_forward(layer.feed_forward);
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
  mixed_.resize(x_.count(), width);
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
  block.expand.apply(operand_, inner_);
  const auto activate = model_.shape.swish ? ops_.swish : ops_.relu;
  for (size_t row = 0; row < inner_.count(); ++row) activate(inner_[row], inner_.width());
  operand_.assign(inner_);
  block.contract.apply(operand_, change_);
  add_and_norm(block.norm);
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

void Batch::project(const Attention& block, Source& source) {
  project(block, source.projected);
  source.tokens = {};
  for (size_t row = 0; row < x_.count(); ++row) source.tokens.add(source.projected, row);
}

Memory Batch::source_of(size_t sentence, const Source& source) const {
  return source.tokens.slice(starts_[sentence], starts_[sentence + 1]);
}

}  // namespace halfpint

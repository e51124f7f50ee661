#include "forward_pass.h"

#include <algorithm>
#include <utility>

namespace halfpint {
namespace {

// The encoder takes about this many tokens at a time, so that their activations stay in the cache.
constexpr size_t kEncoderChunkTokens = 64;

}  // namespace

ForwardPass::ForwardPass(const Model& model, const std::vector<Ids>& sources, size_t slots,
                         const Poll& poll, bool use_shortlist)
    : model_(model),
      poll_(poll),
      output_(model, use_shortlist && model.shortlist, sources),
      offsets_{0},
      layers_(model.decoder.size()),
      states_(model) {
  for (size_t first = 0, end = 1; end <= sources.size(); ++end) {
    offsets_.push_back(offsets_.back() + sources[end - 1].size());
    if (offsets_[end] - offsets_[first] >= kEncoderChunkTokens || end == sources.size())
      encode(sources, std::exchange(first, end), end);
  }
  for (LayerState& state : layers_) {
    if (model.arch.ssru)
      state.ssru.resize_zeroed(slots, model.arch.width);
    else
      state.targets.resize(slots);
  }
}

void ForwardPass::encode(const std::vector<Ids>& sources, size_t first, size_t end) {
  const size_t first_token = offsets_[first];
  sentence_of_row_.clear();
  for (size_t sentence = first; sentence < end; ++sentence)
    sentence_of_row_.insert(sentence_of_row_.end(), sources[sentence].size(), sentence);
  states_.assign(sentence_of_row_.size(), [&](size_t row, float* state) {
    const size_t sentence = sentence_of_row_[row];
    const size_t position = first_token + row - offsets_[sentence];
    model_.embed_source(sources[sentence][position], position, state);
  });

  for (const EncoderLayer& layer : model_.encoder) {
    states_.project_kv(layer.attention, encoder_kv_);
    encoder_cache_.clear();
    encoder_cache_.add_all(encoder_kv_);
    states_.attend(layer.attention, [&](size_t row) {
      const size_t* bounds = &offsets_[sentence_of_row_[row]];
      return encoder_cache_.slice(bounds[0] - first_token, bounds[1] - first_token);
    });
    states_.feed_forward(layer.feed_forward);
    poll_();
  }
  for (size_t index = 0; index < layers_.size(); ++index) {
    LayerState& state = layers_[index];
    states_.project_kv(model_.decoder[index].context, state.encoded.emplace_back());
    state.source.add_all(state.encoded.back());
  }
}

Activations& ForwardPass::step(const ActiveList& active) {
  sentence_of_row_.clear();
  states_.assign(active.size(), [&](size_t row, float* state) {
    model_.embed_target(active[row].last_token, position_, state);
    sentence_of_row_.push_back(active[row].sentence);
  });
  ++position_;

  for (size_t index = 0; index < layers_.size(); ++index) {
    const DecoderLayer& layer = model_.decoder[index];
    LayerState& state = layers_[index];
    if (const Ssru* ssru = std::get_if<Ssru>(&layer.history))
      states_.recur(*ssru, [&](size_t row) { return state.ssru[active[row].slot]; });
    else
      attend_to_prefixes(std::get<Attention>(layer.history), state, active);
    states_.attend(layer.context, [&](size_t row) {
      const size_t* bounds = &offsets_[sentence_of_row_[row]];
      return state.source.slice(bounds[0], bounds[1]);
    });
    states_.feed_forward(layer.feed_forward);
    poll_();
  }
  output_.apply(states_.quantized(), sentence_of_row_, logits_);
  return logits_;
}

void ForwardPass::copy_slot(size_t from, size_t to) {
  for (LayerState& state : layers_) {
    if (model_.arch.ssru)
      std::copy_n(state.ssru[from], model_.arch.width, state.ssru[to]);
    else
      state.targets[to] = state.targets[from];
  }
}

void ForwardPass::attend_to_prefixes(const Attention& sublayer, LayerState& state,
                                     const ActiveList& active) {
  states_.project_kv(sublayer, state.steps.emplace_back());
  for (size_t row = 0; row < active.size(); ++row)
    state.targets[active[row].slot].add(state.steps.back(), row);
  states_.attend(sublayer, [&](size_t row) { return state.targets[active[row].slot].view(); });
}

}  // namespace halfpint

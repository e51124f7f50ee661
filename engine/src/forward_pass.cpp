#include "forward_pass.h"

#include <algorithm>

namespace halfpint {
namespace {

// The encoder takes about this many tokens at a time, so that their activations stay in the cache.
constexpr size_t kEncoderChunkTokens = 64;
constexpr size_t kBlockTokens = 16;

}  // namespace

void ForwardPass::KVStore::add(const KeysAndValues& kv, size_t row, KVCache& cache) {
  const size_t block = count_ / kBlockTokens, in_block = count_ % kBlockTokens;
  ++count_;
  if (block == blocks_.size()) blocks_.emplace_back().resize(2 * kBlockTokens, kv.keys.width());
  float *const key = blocks_[block][in_block], *const value =
                                                   blocks_[block][kBlockTokens + in_block];
  std::copy_n(kv.keys[row], kv.keys.width(), key);
  std::copy_n(kv.values[row], kv.values.width(), value);
  cache.keys.push_back(key);
  cache.values.push_back(value);
}

ForwardPass::ForwardPass(const Model& model, size_t slots, size_t beam_size, const Poll& poll,
                         bool use_shortlist)
    : model_(model),
      beam_size_(beam_size),
      poll_(poll),
      output_(model, use_shortlist, slots),
      layers_(model.decoder.size()),
      stores_(slots),
      states_(model) {
  for (LayerState& layer : layers_) {
    layer.sources.resize(slots);
    if (model.arch.ssru)
      layer.cells.resize(slots * beam_size, model.arch.width);
    else
      layer.targets.resize(slots * beam_size);
  }
}

void ForwardPass::admit(const std::vector<Arrival>& arrivals) {
  std::vector<Arrival> chunk;
  size_t tokens = 0;
  for (const Arrival& arrival : arrivals) {
    const size_t slot = arrival.slot;
    output_.assign(slot, arrival.source);
    stores_[slot].clear();
    for (LayerState& layer : layers_) {
      layer.sources[slot].clear();
      if (model_.arch.ssru)
        std::fill_n(layer.cells[slot * beam_size_], layer.cells.stride(), 0.0f);
      else
        layer.targets[slot * beam_size_].clear();
    }

    chunk.push_back(arrival);
    tokens += arrival.source.size();
    if (tokens >= kEncoderChunkTokens || &arrival == &arrivals.back()) {
      encode(chunk);
      chunk.clear(), tokens = 0;
    }
  }
}

void ForwardPass::encode(const std::vector<Arrival>& arrivals) {
  struct Token {
    const Arrival& arrival;
    size_t position;
  };
  std::vector<Token> tokens;
  for (const Arrival& arrival : arrivals)
    for (size_t position = 0; position < arrival.source.size(); ++position)
      tokens.push_back({arrival, position});
  states_.assign(tokens.size(), [&](size_t row, float* state) {
    const auto& [arrival, position] = tokens[row];
    model_.embed_source(arrival.source[position], position, state);
  });

  for (const EncoderLayer& layer : model_.encoder) {
    states_.project_kv(layer.attention, kv_);
    encoder_cache_.clear();
    encoder_cache_.add_all(kv_);
    states_.attend(layer.attention, [&](size_t row) {
      const size_t first = row - tokens[row].position;
      return encoder_cache_.slice(first, first + tokens[row].arrival.source.size());
    });
    states_.feed_forward(layer.feed_forward);
    poll_();
  }
  for (size_t index = 0; index < layers_.size(); ++index) {
    states_.project_kv(model_.decoder[index].context, kv_);
    for (size_t row = 0; row < tokens.size(); ++row) {
      const size_t slot = tokens[row].arrival.slot;
      stores_[slot].add(kv_, row, layers_[index].sources[slot]);
    }
  }
}

void ForwardPass::step(const ActiveList& active) {
  slot_of_row_.clear();
  states_.assign(active.size(), [&](size_t row, float* state) {
    model_.embed_target(active[row].last_token, active[row].position, state);
    slot_of_row_.push_back(active[row].slot);
  });

  for (size_t index = 0; index < layers_.size(); ++index) {
    const DecoderLayer& weights = model_.decoder[index];
    LayerState& layer = layers_[index];
    if (const Ssru* ssru = std::get_if<Ssru>(&weights.history))
      states_.recur(*ssru, [&](size_t row) { return layer.cells[active[row].state]; });
    else
      attend_to_prefixes(std::get<Attention>(weights.history), layer, active);
    states_.attend(weights.context,
                   [&](size_t row) { return layer.sources[active[row].slot].view(); });
    states_.feed_forward(weights.feed_forward);
    poll_();
  }
}

Activations& ForwardPass::next_logits(const ActiveList& active) {
  step(active);
  output_.apply(states_.quantized(), slot_of_row_, logits_);
  return logits_;
}

const Ids& ForwardPass::next_tokens(const ActiveList& active) {
  step(active);
  const auto forbids_eos = [&](size_t row) { return active[row].position == 0; };
  output_.find_best(states_.quantized(), slot_of_row_, forbids_eos, tokens_);
  return tokens_;
}

void ForwardPass::copy_state(size_t from, size_t to) {
  for (LayerState& layer : layers_) {
    if (model_.arch.ssru)
      std::copy_n(layer.cells[from], layer.cells.stride(), layer.cells[to]);
    else
      layer.targets[to] = layer.targets[from];
  }
}

void ForwardPass::attend_to_prefixes(const Attention& sublayer, LayerState& layer,
                                     const ActiveList& active) {
  states_.project_kv(sublayer, kv_);
  for (size_t row = 0; row < active.size(); ++row)
    stores_[active[row].slot].add(kv_, row, layer.targets[active[row].state]);
  states_.attend(sublayer, [&](size_t row) { return layer.targets[active[row].state].view(); });
}

}  // namespace halfpint

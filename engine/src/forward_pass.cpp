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
      ops_(*model.backend.kernel.row_ops),
      poll_(poll),
      output_(model, use_shortlist && model.shortlist, sources),
      offsets_{0},
      layers_(model.decoder.size()),
      input_(model.backend) {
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
  x_.resize_zeroed(offsets_[end] - offsets_[first], model_.arch.width);
  sentence_of_row_.clear();
  for (size_t sentence = first; sentence < end; ++sentence)
    for (size_t position = 0; position < sources[sentence].size(); ++position) {
      model_.embed_source(sources[sentence][position], position, x_[sentence_of_row_.size()]);
      sentence_of_row_.push_back(sentence);
    }
  input_.assign(x_);

  for (const EncoderLayer& layer : model_.encoder) {
    encoder_cache_.keys.clear(), encoder_cache_.values.clear();
    project_kv(layer.attention, encoder_kv_, encoder_cache_);
    attend(layer.attention, [&](size_t row) {
      const size_t* bounds = &offsets_[sentence_of_row_[row]];
      return encoder_cache_.slice(bounds[0] - offsets_[first], bounds[1] - offsets_[first]);
    });
    feed_forward(layer.feed_forward);
  }
  for (size_t index = 0; index < layers_.size(); ++index) {
    LayerState& state = layers_[index];
    project_kv(model_.decoder[index].context, state.encoded.emplace_back(), state.source);
  }
}

Activations& ForwardPass::step(const ActiveList& active) {
  x_.resize_zeroed(active.size(), model_.arch.width);
  sentence_of_row_.clear();
  for (const ActiveHypothesis& hypothesis : active) {
    model_.embed_target(hypothesis.last_token, position_, x_[sentence_of_row_.size()]);
    sentence_of_row_.push_back(hypothesis.sentence);
  }
  ++position_;
  input_.assign(x_);

  for (size_t index = 0; index < layers_.size(); ++index) {
    const DecoderLayer& layer = model_.decoder[index];
    LayerState& state = layers_[index];
    if (const Ssru* ssru = std::get_if<Ssru>(&layer.history))
      run_history(*ssru, state, active);
    else
      run_history(std::get<Attention>(layer.history), state, active);
    attend(layer.context, [&](size_t row) {
      const size_t* bounds = &offsets_[sentence_of_row_[row]];
      return state.source.slice(bounds[0], bounds[1]);
    });
    feed_forward(layer.feed_forward);
  }
  output_.apply(input_, sentence_of_row_, logits_);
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

void ForwardPass::run_history(const Ssru& sublayer, LayerState& state, const ActiveList& active) {
  sublayer.candidate.apply(input_, sublayer_output_);
  sublayer.gate.apply(input_, hidden_);
  for (size_t row = 0; row < active.size(); ++row)
    ops_.ssru(sublayer_output_[row], hidden_[row], state.ssru[active[row].slot], x_.width());
  add_and_norm(sublayer.norm);
}

void ForwardPass::run_history(const Attention& sublayer, LayerState& state,
                              const ActiveList& active) {
  project_kv(sublayer, state.steps.emplace_back());
  for (size_t row = 0; row < active.size(); ++row)
    state.targets[active[row].slot].add(state.steps.back(), row);
  attend(sublayer, [&](size_t row) { return state.targets[active[row].slot].slice(0, position_); });
}

template <class KVOfRow>
void ForwardPass::attend(const Attention& sublayer, KVOfRow kv_of_row) {
  const size_t heads = model_.arch.heads, width = x_.width();
  sublayer.query.apply(input_, hidden_);
  attended_.resize_zeroed(x_.count(), width);
  for (size_t row = 0; row < x_.count(); ++row) {
    const KVView kv = kv_of_row(row);
    scores_.resize(1, 4 * kv.length);
    ops_.attend(hidden_[row], kv, heads, width / heads, scores_[0], attended_[row]);
  }
  input_.assign(attended_);
  sublayer.output.apply(input_, sublayer_output_);
  add_and_norm(sublayer.norm);
}

void ForwardPass::feed_forward(const FeedForward& sublayer) {
  if (model_.arch.swish) {
    sublayer.expand.apply(input_, hidden_);
    ops_.swish(hidden_[0], hidden_.count() * hidden_.stride());
  } else {
    sublayer.expand.apply(input_, hidden_, /*clamp_min=*/0);
  }
  input_.assign(hidden_);
  if (!model_.arch.swish) input_.sparsify();
  sublayer.contract.apply(input_, sublayer_output_);
  add_and_norm(sublayer.norm);
  poll_();
}

void ForwardPass::add_and_norm(const Norm& norm) {
  for (size_t row = 0; row < x_.count(); ++row)
    ops_.add_and_norm(x_[row], sublayer_output_[row], norm.gain.data(), norm.bias.data(),
                      x_.width());
  input_.assign(x_);
}

void ForwardPass::project_kv(const Attention& sublayer, KeysAndValues& kv) {
  sublayer.key.apply(input_, kv.keys);
  sublayer.value.apply(input_, kv.values);
}

void ForwardPass::project_kv(const Attention& sublayer, KeysAndValues& kv, KVCache& cache) {
  project_kv(sublayer, kv);
  for (size_t row = 0; row < x_.count(); ++row) cache.add(kv, row);
}

}  // namespace halfpint

// Runs an autoregressive model over a batch that sentences enter and leave one by one. Tokens are
// concatenated, with no padding.
#pragma once

#include <deque>

#include "checks.h"
#include "halfpint/search.h"
#include "output_layer.h"
#include "token_states.h"

namespace halfpint {

// A hypothesis that is still being decoded. `slot` is its sentence's place in the batch, and
// `state` the index of its decoder state, which is one of the `beam_size` that the slot has.
struct ActiveHypothesis {
  size_t slot;
  size_t state;
  size_t position = 0;
  int32_t last_token = Model::kNoToken;
};
using ActiveList = std::vector<ActiveHypothesis>;

// A source that enters the batch. Its ids must be in the vocabulary.
struct Arrival {
  size_t slot;
  const Ids& source;
};

class ForwardPass {
 public:
  ForwardPass(const Model& model, size_t slots, size_t beam_size, const Poll& poll,
              bool use_shortlist);

  const OutputLayer& output() const { return output_; }

  // Encodes sources into their slots, and resets each slot's first decoder state.
  void admit(const std::vector<Arrival>& arrivals);

  // Both run one decoder step, and return one result per active hypothesis: the next token's
  // logits, or only the best token that it may emit.
  Activations& next_logits(const ActiveList& active);
  const Ids& next_tokens(const ActiveList& active);

  // Appends the word alignment of a row of the last step: the weights that the first head of the
  // last cross-attention gave to each source token.
  void append_alignment(size_t row, std::vector<float>& weights) {
    states_.append_first_head_weights(row, layers_.back().sources[slot_of_row_[row]].view(),
                                      weights);
  }

  // Copies a decoder state, so that a second hypothesis can continue from the same prefix.
  void copy_state(size_t from, size_t to);

 private:
  // Owns one sentence's keys and values. Rows never move, and the next sentence reuses them.
  class KVStore {
   public:
    void clear() { count_ = 0; }
    // Copies a row of `kv`, and appends the copy to `cache`.
    void add(const KeysAndValues& kv, size_t row, KVCache& cache);

   private:
    std::deque<Activations> blocks_;
    size_t count_ = 0;
  };

  // What one decoder layer remembers.
  struct LayerState {
    std::vector<KVCache> sources;  // By slot.
    std::vector<KVCache> targets;  // By decoder state, as are the SSRU's cells.
    Activations cells;
  };

  void encode(const std::vector<Arrival>& arrivals);
  void step(const ActiveList& active);
  void attend_to_prefixes(const Attention& sublayer, LayerState& layer, const ActiveList& active);

  const Model& model_;
  const size_t beam_size_;
  const Poll& poll_;
  OutputLayer output_;
  std::vector<LayerState> layers_;
  std::vector<KVStore> stores_;  // By slot.

  TokenStates states_;
  std::vector<size_t> slot_of_row_;
  KeysAndValues kv_;
  KVCache encoder_cache_;
  Activations logits_;
  Ids tokens_;
};

}  // namespace halfpint

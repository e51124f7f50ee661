// Runs an autoregressive model over one batch of sentences. Tokens are concatenated, with no
// padding.
#pragma once

#include <deque>

#include "checks.h"
#include "halfpint/search.h"
#include "output_layer.h"
#include "token_states.h"

namespace halfpint {

// A hypothesis that is still being decoded. `slot` is the index of its decoder state.
struct ActiveHypothesis {
  size_t sentence;
  size_t slot;
  int32_t last_token = Model::kNoToken;
};
using ActiveList = std::vector<ActiveHypothesis>;

class ForwardPass {
 public:
  // Runs the encoder, and allocates `slots` decoder states. All ids must be in the vocabulary.
  ForwardPass(const Model& model, const std::vector<Ids>& sources, size_t slots, const Poll& poll,
              bool use_shortlist = true);

  const OutputLayer& output() const { return output_; }

  // Runs one decoder step, and returns the next token's logits, one row per active hypothesis. A
  // hypothesis that is left out is finished.
  Activations& step(const ActiveList& active);

  // Copies a decoder state, so that a second hypothesis can continue from the same prefix.
  void copy_slot(size_t from, size_t to);

 private:
  // The state of one decoder layer. The target side is indexed by slot, so nothing moves when a
  // hypothesis finishes.
  struct LayerState {
    std::deque<KeysAndValues> encoded;
    KVCache source;
    Activations ssru;
    std::deque<KeysAndValues> steps;
    std::vector<KVCache> targets;
  };

  // Encodes sources [first, end), and caches their keys and values for cross-attention.
  void encode(const std::vector<Ids>& sources, size_t first, size_t end);
  void attend_to_prefixes(const Attention& sublayer, LayerState& state, const ActiveList& active);

  const Model& model_;
  const Poll& poll_;
  OutputLayer output_;
  std::vector<size_t> offsets_;  // Each source's first token, then the total count.
  std::vector<size_t> sentence_of_row_;
  std::vector<LayerState> layers_;
  size_t position_ = 0;

  TokenStates states_;
  Activations logits_;
  KeysAndValues encoder_kv_;
  KVCache encoder_cache_;
};

}  // namespace halfpint

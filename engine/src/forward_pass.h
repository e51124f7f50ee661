// Runs the model over one batch of sentences. Tokens are concatenated, with no padding.
#pragma once

#include <deque>

#include "halfpint/search.h"
#include "output_layer.h"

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
  struct KeysAndValues {
    Activations keys, values;
  };

  // Holds pointers into `KeysAndValues`, one per token, so hypotheses share their prefixes' rows.
  struct KVCache {
    std::vector<const float*> keys, values;

    void add(const KeysAndValues& from, size_t row) {
      keys.push_back(from.keys[row]);
      values.push_back(from.values[row]);
    }
    KVView slice(size_t begin, size_t end) const {
      return {keys.data() + begin, values.data() + begin, end - begin};
    }
  };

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
  // Run a decoder layer's first sublayer, which reads the target so far.
  void run_history(const Ssru& sublayer, LayerState& state, const ActiveList& active);
  void run_history(const Attention& sublayer, LayerState& state, const ActiveList& active);

  // These expect `input_` to hold the quantized `x_`, and update both.
  template <class KVOfRow>
  void attend(const Attention& sublayer, KVOfRow kv_of_row);
  void feed_forward(const FeedForward& sublayer);
  void add_and_norm(const Norm& norm);

  // Project `input_` to keys and values. The second overload also appends them to `cache`.
  void project_kv(const Attention& sublayer, KeysAndValues& kv);
  void project_kv(const Attention& sublayer, KeysAndValues& kv, KVCache& cache);

  const Model& model_;
  const RowOps& ops_;
  const Poll& poll_;
  OutputLayer output_;
  std::vector<size_t> offsets_;  // Each source's first token, then the total count.
  std::vector<size_t> sentence_of_row_;
  std::vector<LayerState> layers_;
  size_t position_ = 0;

  Activations x_, sublayer_output_, hidden_, attended_, scores_, logits_;
  KeysAndValues encoder_kv_;
  KVCache encoder_cache_;
  QuantizedInput input_;
};

// Greedy and beam search share these two. search.cpp defines them.

// Throws unless there are `count` sentences, none is empty, and all ids are in the vocabulary.
void check_ids(const Ensemble& ensemble, const std::vector<Ids>& sentences, size_t count);

// Sets the logit of <unk> to -inf, and at the first step that of EOS, so no translation is empty.
void mask_forbidden_tokens(float* logits, bool first_step);

}  // namespace halfpint

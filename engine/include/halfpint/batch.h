// The forward pass over a batch of sentences. Tokens lie one after another, with no padding.
#pragma once

#include <deque>
#include <functional>

#include "halfpint/output.h"

namespace halfpint {

// A translation that is still being decoded. Its slot holds what the decoder remembers of it.
struct Cursor {
  size_t sentence;
  size_t slot;
  int32_t previous = Model::kNoPiece;
};

// Called after each layer. It may throw, to stop the search.
using Poll = std::function<void()>;

class Batch {
 public:
  // Encodes the sources, whose ids must be in the vocabulary.
  Batch(const Model& model, const std::vector<Ids>& sources, size_t slots, const Poll& poll,
        bool use_shortlist = true);

  const OutputLayer& output() const { return output_; }

  // The next piece's logits, a row for each cursor. A cursor that is left out is finished.
  Rows& step(const std::vector<Cursor>& cursors);

  // Lets a second translation go on from the same beginning.
  void copy_slot(size_t from, size_t to);

 private:
  struct KeysAndValues {
    Rows keys, values;
  };

  // Tokens to attend to. It points into `KeysAndValues`, so hypotheses share their beginnings.
  struct Tokens {
    std::vector<const float*> keys, values;

    void add(const KeysAndValues& from, size_t row) {
      keys.push_back(from.keys[row]);
      values.push_back(from.values[row]);
    }
    Memory slice(size_t begin, size_t end) const {
      return {keys.data() + begin, values.data() + begin, end - begin};
    }
  };

  // What a decoder layer remembers. The target side is by slot, so nothing moves when one ends.
  struct LayerState {
    std::deque<KeysAndValues> encoded;
    Tokens source;
    Rows ssru;
    std::deque<KeysAndValues> steps;
    std::vector<Tokens> targets;
  };

  void encode(const std::vector<Ids>& sources, size_t first, size_t end);
  void advance(const Ssru& block, LayerState& state, const std::vector<Cursor>& cursors);
  void advance(const Attention& block, LayerState& state, const std::vector<Cursor>& cursors);

  // These expect `x_` in `operand_`, and leave the new `x_` there.
  template <class MemoryOfRow>
  void attend(const Attention& block, MemoryOfRow memory_of);
  void feed_forward(const FeedForward& block);
  void add_and_norm(const Norm& norm);

  void project(const Attention& block, KeysAndValues& memory);
  void project(const Attention& block, KeysAndValues& memory, Tokens& tokens);

  const Model& model_;
  const RowOps& ops_;
  const Poll& poll_;
  OutputLayer output_;
  std::vector<size_t> starts_;  // Each source's first token, and the end of the last.
  std::vector<size_t> sentence_of_row_;
  std::vector<LayerState> layers_;
  size_t position_ = 0;

  Rows x_, change_, inner_, mixed_, scores_, logits_;
  KeysAndValues fresh_;
  Tokens fresh_tokens_;
  Operand operand_;
};

}  // namespace halfpint

// Restricts a sentence's output vocabulary to a lexical shortlist. `formats/shortlist.py` is the
// reference implementation.
#pragma once

#include "halfpint/matrix.h"

namespace halfpint {

class Shortlist {
 public:
  // Throws unless the arrays fit the vocabulary. Ids below `first` are always allowed.
  Shortlist(size_t vocab_size, size_t first, std::vector<uint32_t> offsets,
            std::vector<uint16_t> targets);

  // Returns the pieces that every source allows, as every source ends in EOS. They are in ascending
  // order, so the logits of EOS and <unk> keep their ids as their indices.
  Ids common() const { return to_ids(common_); }
  // Returns the further pieces that `source` allows, in ascending order.
  Ids extra_pieces(const Ids& source) const;

 private:
  using Bitset = std::vector<uint64_t>;  // One bit per piece.

  // Adds a source piece and its listed translations to `set`.
  void allow_translations(int32_t piece, Bitset& set) const;
  static Ids to_ids(const Bitset& set);

  std::vector<uint32_t> offsets_;
  std::vector<uint16_t> targets_;
  Bitset common_;
};

}  // namespace halfpint

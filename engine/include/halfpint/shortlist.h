// The pieces that a sentence's translation may hold. `shortlist.py` is the reference.
#pragma once

#include "halfpint/matrix.h"

namespace halfpint {

constexpr int32_t kEndOfSentence = 0, kUnknown = 1;

class Shortlist {
 public:
  // Throws unless the lists fit the vocabulary.
  Shortlist(size_t vocab_size, size_t first, std::vector<uint32_t> offsets,
            std::vector<uint16_t> targets);

  // What every source allows, as each ends in end-of-sentence. It is in ascending order, so
  // end-of-sentence and unknown keep their ids as their places.
  Ids common() const { return members(common_); }
  // What this source allows beyond that, in ascending order.
  Ids own(const Ids& source) const;

 private:
  using Set = std::vector<uint64_t>;  // A bit for each piece.

  void allow(int32_t piece, Set& set) const;
  static Ids members(const Set& set);

  std::vector<uint32_t> offsets_;
  std::vector<uint16_t> targets_;
  Set common_;
};

}  // namespace halfpint

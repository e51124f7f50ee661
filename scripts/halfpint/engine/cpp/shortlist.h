// The pieces that a sentence's translation may hold. `shortlist.py` is the reference.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace halfpint {

using Ids = std::vector<int32_t>;

class Shortlist {
 public:
  // Throws unless the lists fit the vocabulary.
  Shortlist(size_t vocab_size, size_t first, std::vector<uint32_t> offsets,
            std::vector<uint16_t> targets);

  // In ascending order, so end-of-sentence and unknown keep their ids as their places.
  Ids allowed(const Ids& source) const;

 private:
  size_t first_;
  std::vector<uint32_t> offsets_;
  std::vector<uint16_t> targets_;
};

}  // namespace halfpint

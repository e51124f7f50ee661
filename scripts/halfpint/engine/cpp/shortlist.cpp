#include "shortlist.h"

#include <algorithm>
#include <stdexcept>

namespace halfpint {

Shortlist::Shortlist(size_t vocab_size, size_t first, std::vector<uint32_t> offsets,
                     std::vector<uint16_t> targets)
    : first_(first), offsets_(std::move(offsets)), targets_(std::move(targets)) {
  const auto outside = [&](uint16_t piece) { return piece >= vocab_size; };
  if (first < 3 || first > vocab_size || offsets_.size() != vocab_size + 1 ||
      offsets_.back() != targets_.size() || !std::is_sorted(offsets_.begin(), offsets_.end()) ||
      std::any_of(targets_.begin(), targets_.end(), outside))
    throw std::invalid_argument("the shortlist does not fit the vocabulary");
}

Ids Shortlist::allowed(const Ids& source) const {
  std::vector<uint8_t> mask(offsets_.size() - 1);
  std::fill_n(mask.begin(), first_, 1);
  for (const int32_t piece : source) {
    mask[piece] = 1;
    for (size_t i = offsets_[piece]; i < offsets_[piece + 1]; ++i) mask[targets_[i]] = 1;
  }
  Ids pieces(mask.size());
  size_t count = 0;
  for (size_t piece = 0; piece < mask.size(); ++piece) {
    pieces[count] = static_cast<int32_t>(piece);
    count += mask[piece];
  }
  return {pieces.begin(), pieces.begin() + count};
}

}  // namespace halfpint

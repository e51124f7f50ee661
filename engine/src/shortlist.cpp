#include "halfpint/shortlist.h"

#include <algorithm>
#include <stdexcept>

namespace halfpint {
namespace {

void insert(size_t piece, std::vector<uint64_t>& set) {
  set[piece / 64] |= uint64_t{1} << piece % 64;
}

}  // namespace

Shortlist::Shortlist(size_t vocab_size, size_t first, std::vector<uint32_t> offsets,
                     std::vector<uint16_t> targets)
    : offsets_(std::move(offsets)), targets_(std::move(targets)) {
  const auto outside = [&](uint16_t piece) { return piece >= vocab_size; };
  if (first < 3 || first > vocab_size || offsets_.size() != vocab_size + 1 ||
      offsets_.back() != targets_.size() || !std::is_sorted(offsets_.begin(), offsets_.end()) ||
      std::any_of(targets_.begin(), targets_.end(), outside))
    throw std::invalid_argument("the shortlist does not fit the vocabulary");
  common_.resize(round_up(vocab_size, 64) / 64);
  for (size_t piece = 0; piece < first; ++piece) insert(piece, common_);
  allow_translations(kEos, common_);
}

Ids Shortlist::extra_pieces(const Ids& source) const {
  Bitset set(common_.size());
  for (const int32_t piece : source)
    if (piece != kEos) allow_translations(piece, set);
  for (size_t i = 0; i < set.size(); ++i) set[i] &= ~common_[i];
  return to_ids(set);
}

void Shortlist::allow_translations(int32_t piece, Bitset& set) const {
  insert(piece, set);
  for (size_t i = offsets_[piece]; i < offsets_[piece + 1]; ++i) insert(targets_[i], set);
}

Ids Shortlist::to_ids(const Bitset& set) {
  Ids pieces;
  for (size_t i = 0; i < set.size(); ++i)
    for (uint64_t bits = set[i]; bits; bits &= bits - 1)
      pieces.push_back(static_cast<int32_t>(64 * i + __builtin_ctzll(bits)));
  return pieces;
}

}  // namespace halfpint

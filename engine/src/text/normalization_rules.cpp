#include "normalization_rules.h"

#include <algorithm>
#include <vector>

#include "../kernels/vectors.h"

namespace halfpint {
namespace {

constexpr int kMaxMatches = 32;  // SentencePiece has room for this many rules that match one text.
constexpr int kMaxRuleBytes = 256;  // Of what a rule matches, and of what it writes.
constexpr int kUnsound = kMaxMatches + 1, kUnvisited = -1;
constexpr uint32_t kNone = UINT32_MAX;

// Walks a Darts-clone double array. A node's child for a byte is the unit at `base ^ byte`, if
// that unit's label is the byte.
class Trie {
 public:
  explicit Trie(std::string_view units)
      : units_(units),
        first_child_(units.size() / 4, kNone),
        next_sibling_(first_child_),
        matches_(first_child_.size(), kUnvisited) {
    for (uint32_t index = 0; index < first_child_.size(); ++index) {
      const uint32_t label = unit(index) & 0xFF, is_value = unit(index) >> 31;
      if (is_value) continue;
      next_sibling_[index] = first_child_[index ^ label];
      first_child_[index ^ label] = index;
    }
  }

  // Returns the most rules that end on one path below a node, or kUnsound. A cycle is too deep.
  int most_matches(uint32_t node, int depth) {
    const uint32_t base = node ^ (unit(node) >> 10 << ((unit(node) & 0x200) >> 6));
    if (base >= matches_.size() || depth > kMaxRuleBytes) return kUnsound;
    if (matches_[base] != kUnvisited) return matches_[base];
    int most = 0;
    for (uint32_t child = first_child_[base]; child != kNone; child = next_sibling_[child]) {
      const bool ends_rule = unit(child) & 0x100;
      most = std::max(most, ends_rule + most_matches(child, depth + 1));
      if (most >= kUnsound) return kUnsound;
    }
    return matches_[base] = most;
  }

 private:
  uint32_t unit(size_t index) const { return load<uint32_t>(&units_[4 * index]); }

  std::string_view units_;
  std::vector<uint32_t> first_child_, next_sibling_;
  std::vector<int> matches_;
};

}  // namespace

bool are_sound_rules(std::string_view charsmap) {
  if (charsmap.empty()) return true;
  // It holds the trie's size, the trie in blocks of 256 units, and NUL-terminated replacements.
  if (charsmap.size() <= 4 || charsmap.back() != '\0') return false;
  const size_t trie_bytes = load<uint32_t>(charsmap.data());
  if (!trie_bytes || trie_bytes % 1024 || trie_bytes >= charsmap.size() - 4) return false;
  for (size_t start = 4 + trie_bytes, end; start < charsmap.size(); start = end + 1) {
    end = charsmap.find('\0', start);
    if (end - start > kMaxRuleBytes) return false;
  }
  return Trie(charsmap.substr(4, trie_bytes)).most_matches(0, 0) <= kMaxMatches;
}

}  // namespace halfpint

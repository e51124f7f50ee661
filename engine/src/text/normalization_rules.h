// Checks a SentencePiece model's normalization rules, whose trie SentencePiece follows unchecked.
#pragma once

#include <string_view>

namespace halfpint {

// Returns whether every lookup in this `precompiled_charsmap` stays within its memory.
bool are_sound_rules(std::string_view charsmap);

}  // namespace halfpint

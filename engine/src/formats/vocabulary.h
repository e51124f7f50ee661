// Splits a model file's vocabulary into its parts. `formats/vocabulary.py` writes it.
#pragma once

#include <string_view>

namespace halfpint {

// These point into the serialized vocabulary. Only an imported model may have the last two.
struct VocabularyParts {
  std::string_view source, target;  // SentencePiece models.
  std::string_view tag;             // The piece that starts every source.
};

VocabularyParts split_vocabulary(std::string_view serialized);

}  // namespace halfpint

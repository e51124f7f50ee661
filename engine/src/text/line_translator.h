// Translates text that has one sentence a line. For C and WebAssembly, this takes the place of
// `inference/line_translator.py`, which also splits sentences, truecases, and protects spans.
#pragma once

#include "sentence_translator.h"

namespace halfpint {

// Returns as many lines as `text` has. Throws if one is too long, or is not UTF-8.
std::string translate_lines(const SentenceTranslator& translator, std::string_view text,
                            const Target& target, const SearchOptions& options);

}  // namespace halfpint

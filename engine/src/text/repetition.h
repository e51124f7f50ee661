// Removes the repetitions that a small model produces on out-of-domain text.
// `text/repetition.py` is the reference implementation.
#pragma once

#include <string>
#include <string_view>

#include "halfpint/matrix.h"

namespace halfpint {

// Collapses repeated phrases, and for a very short source also repeated word stems. `ids` are the
// hypothesis's tokens, and `language` is its language.
void remove_repetitions(std::u32string& hypothesis, const Ids& ids, std::u32string_view source,
                        std::string_view language);

}  // namespace halfpint

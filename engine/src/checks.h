// Holds the two rules that every search applies: to its input, and to its output.
#pragma once

#include <cmath>
#include <stdexcept>

#include "halfpint/model.h"

namespace halfpint {

// Throws unless there are `count` sentences, none is empty, and all ids are in the vocabulary.
inline void check_ids(const Model& model, const std::vector<Ids>& sentences, size_t count) {
  if (sentences.size() != count) throw std::invalid_argument("the lists differ in length");
  for (const Ids& ids : sentences) {
    if (ids.empty()) throw std::invalid_argument("a sentence has no ids, not even end-of-sentence");
    for (const int32_t id : ids)
      if (id < 0 || static_cast<size_t>(id) >= model.arch.vocab_size)
        throw std::invalid_argument("an id is outside the vocabulary");
  }
}

// Sets the logit of <unk> to -inf, and that of EOS where a translation may not end.
inline void mask_forbidden_tokens(float* logits, bool forbid_eos) {
  logits[kUnknown] = -INFINITY;
  if (forbid_eos) logits[kEos] = -INFINITY;
}

}  // namespace halfpint

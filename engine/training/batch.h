#pragma once

#include <cstdint>
#include <vector>

#include "matrix.h"

namespace halfpint::training {

// One side of a micro-batch: its sentences, end to end.
struct Sentences {
  // `pairs` are the sentences' numbers in the corpus, which key their dropout.
  Sentences(std::vector<uint32_t> ids, const std::vector<uint32_t>& lengths,
            const std::vector<uint32_t>& pairs, uint32_t dropout_seed);

  size_t tokens() const { return ids.size(); }

  std::vector<uint32_t> ids, positions, dropout_keys;  // One of each per token.
  std::vector<Range> sentences;
  std::vector<uint32_t> alignment_groups;  // One per token, under guided alignment. Else empty.
};

struct MicroBatch {
  Sentences source, target;
  std::vector<float> teacher_weights;  // Of the teacher's distribution, for each target token.
  float glancing = 0;  // For a DAG: how many pieces are revealed for each that it gets wrong.
};

}  // namespace halfpint::training

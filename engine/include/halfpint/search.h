// The decoding loops. They check their arguments, and keep no state between calls.
#pragma once

#include <utility>

#include "halfpint/batch.h"

namespace halfpint {

// Throws unless there are `count` sentences, each of ids that the model has.
void check(const Model& model, const std::vector<Ids>& sentences, size_t count);

// No translation holds the unknown piece, and none is empty.
void forbid_pieces(float* logits, bool first_step);

// The pieces without the end-of-sentence, and the mean log-probability per piece with it.
using Hypothesis = std::pair<Ids, double>;

// A sentence stops after `limits[sentence]` pieces. Without `scores`, every score is NaN.
std::vector<Hypothesis> greedy(const Model& model, const std::vector<Ids>& sources,
                               const std::vector<size_t>& limits, bool scores, const Poll& poll);

// Each sentence's finished hypotheses, at most `width` of them, in the order in which they ended.
std::vector<std::vector<Hypothesis>> beam_search(const Model& model,
                                                 const std::vector<Ids>& sources,
                                                 const std::vector<size_t>& limits, size_t width,
                                                 const Poll& poll);

// The log-probability of each piece of each target, over the whole vocabulary.
std::vector<std::vector<float>> log_probabilities(const Model& model,
                                                  const std::vector<Ids>& sources,
                                                  const std::vector<Ids>& targets,
                                                  const Poll& poll);

}  // namespace halfpint

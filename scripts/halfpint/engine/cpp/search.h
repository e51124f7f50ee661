// The decoding loops. They check their arguments, and keep no state between calls.
#pragma once

#include <utility>

#include "batch.h"

namespace halfpint {

// The pieces without the end-of-sentence, and the mean log-probability per piece with it.
using Hypothesis = std::pair<Ids, double>;

// A sentence stops after `limits[sentence]` pieces. Without `scores`, every score is NaN.
std::vector<Hypothesis> greedy(const Model& model, const std::vector<Ids>& sources,
                               const std::vector<size_t>& limits, bool scores);

// The log-probability of each piece of each target.
std::vector<std::vector<float>> log_probabilities(const Model& model,
                                                  const std::vector<Ids>& sources,
                                                  const std::vector<Ids>& targets);

}  // namespace halfpint

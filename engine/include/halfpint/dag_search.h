// Declares the searches of a Directed Acyclic Transformer. `inference/dag_search.py` is the
// reference implementation. Their arguments and results are those of the searches in search.h.
#pragma once

#include "halfpint/search.h"

namespace halfpint {

// A DAG model, which must outlive this, and the most threads that may share one sentence.
struct Dag {
  Dag(const Model& model, size_t threads);

  const Model& model;
  size_t threads;
};

// From each vertex, takes the link whose probability times that of its vertex's best piece is
// highest.
std::vector<Hypothesis> lookahead(const Dag& dag, const std::vector<Ids>& sources,
                                  const std::vector<size_t>& max_lengths, bool scores,
                                  const Poll& poll);

// Finds the most probable path of each length, and returns those of the `count` best lengths.
std::vector<std::vector<Hypothesis>> joint_viterbi(const Dag& dag, const std::vector<Ids>& sources,
                                                   const std::vector<size_t>& max_lengths,
                                                   size_t count, const Poll& poll);

// Returns each target token's log-probability given those before it, summed over all paths. A
// token for which no path has a vertex left gets that of the uniform distribution.
std::vector<std::vector<float>> prefix_log_probabilities(const Dag& dag,
                                                         const std::vector<Ids>& sources,
                                                         const std::vector<Ids>& targets,
                                                         const Poll& poll);

}  // namespace halfpint

// Aligns one target with its DAG by dynamic programming. It mirrors training/dag_loss.py.
#pragma once

#include <vector>

#include "matrix.h"

namespace halfpint::training {

// A path leaves the start, emits each piece of the target at a later inner vertex, and then takes a
// link to the end. The recursions use probabilities in doubles, normalized after each piece. That
// needs no exponentials, which would take most of the time in log space.
//
// `transitions` and `link_posteriors` hold the link from i to j at [j - 1][i], as `FusedOps` do.
class Lattice {
 public:
  // There must be at least as many inner vertices as pieces. The caller then sets the emissions.
  void assign(View transitions, size_t pieces);
  double& emission(size_t piece, size_t vertex) { return emissions_[piece * size_ + vertex]; }

  // Returns the vertex of each piece on the most probable path.
  std::vector<size_t> best_path();

  // Returns the log-probability of the target, summed over all paths.
  double forward();
  // Computes how likely each link and each emission is to lie on the target's path.
  void backward(View link_posteriors);
  double posterior(size_t piece, size_t vertex) const { return table_[step(piece + 1) + vertex]; }

 private:
  // Step 0 is at the start, step t emits piece t - 1, and the last step is at the end.
  size_t step(size_t t) const { return t * size_; }
  // Returns the vertices that leave room for the steps before and after this one.
  Range band(size_t t) const;
  double emission_at(size_t t, size_t vertex) const {
    return t > pieces_ ? 1 : emissions_[step(t - 1) + vertex];
  }
  template <class Combine>
  void fill_table(Combine combine);

  View transitions_;
  size_t size_ = 0, pieces_ = 0;
  std::vector<double> links_;  // As [from][to].
  std::vector<double> emissions_, table_, normalizers_, link_sums_, betas_, earlier_betas_;
};

}  // namespace halfpint::training

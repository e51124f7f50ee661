#include "lattice.h"

#include <cmath>

namespace halfpint::training {
namespace {

// A state that is this much less likely than the others is dropped, or its beta could overflow.
constexpr double kNegligible = 1e-200;

}  // namespace

void Lattice::assign(View transitions, size_t pieces) {
  transitions_ = transitions, size_ = transitions.rows + 1, pieces_ = pieces;
  links_.resize(size_ * size_);
  for (size_t to = 1; to < size_; ++to)
    for (size_t from = 0; from < to; ++from) links_[from * size_ + to] = transitions[to - 1][from];
  emissions_.resize(pieces * size_);
}

Range Lattice::band(size_t t) const {
  if (t == 0) return {0, 1};
  return t > pieces_ ? Range{size_ - 1, 1} : Range{t, size_ - 1 - pieces_};
}

template <class Combine>
void Lattice::fill_table(Combine combine) {
  table_.assign(step(pieces_ + 2), 0.0);
  normalizers_.assign(pieces_ + 2, 1.0);
  table_[0] = 1;
  for (size_t t = 1; t <= pieces_ + 1; ++t) {
    const Range sources = band(t - 1), targets = band(t);
    const size_t end = targets.first + targets.count;
    double* const row = &table_[step(t)];
    for (size_t from = sources.first; from < sources.first + sources.count; ++from) {
      const double earlier = table_[step(t - 1) + from], *links = &links_[from * size_];
      if (earlier == 0) continue;
      for (size_t to = std::max(from + 1, targets.first); to < end; ++to)
        row[to] = combine(row[to], earlier * links[to]);
    }
    double total = 0;
    for (size_t to = targets.first; to < end; ++to) total += row[to] *= emission_at(t, to);
    normalizers_[t] = total;
    const double inverse = 1 / total;
    for (size_t to = targets.first; to < end; ++to)
      row[to] = row[to] * inverse < kNegligible ? 0 : row[to] * inverse;
  }
}

std::vector<size_t> Lattice::best_path() {
  fill_table([](double a, double b) { return std::max(a, b); });
  std::vector<size_t> path(pieces_);
  for (size_t t = pieces_, to = size_ - 1; t; --t) {
    const auto score = [&](size_t from) {
      return table_[step(t) + from] * transitions_[to - 1][from];
    };
    size_t best = t;
    for (size_t from = t + 1; from < to; ++from)
      if (score(from) > score(best)) best = from;
    path[t - 1] = to = best;
  }
  return path;
}

double Lattice::forward() {
  fill_table([](double a, double b) { return a + b; });
  double log_probability = 0;
  for (const double normalizer : normalizers_) log_probability += std::log(normalizer);
  return log_probability;
}

// This turns the table from alphas into posteriors, from the last step to the first.
void Lattice::backward(View link_posteriors) {
  link_sums_.assign(size_ * size_, 0.0);
  betas_.assign(size_, 1.0);
  for (size_t t = pieces_ + 1; t; --t) {
    const Range sources = band(t - 1), targets = band(t);
    const double* const alphas = &table_[step(t - 1)];
    earlier_betas_.assign(size_, 0.0);
    for (size_t to = targets.first; to < targets.first + targets.count; ++to) {
      double& state = table_[step(t) + to];
      if (state == 0) continue;
      state *= betas_[to];
      const double weight = emission_at(t, to) * betas_[to] / normalizers_[t];
      const float* const links = transitions_[to - 1];
      double* const sums = &link_sums_[to * size_];
      const size_t end = std::min(to, sources.first + sources.count);
      for (size_t from = sources.first; from < end; ++from) {
        earlier_betas_[from] += weight * links[from];
        sums[from] += weight * alphas[from];
      }
    }
    betas_.swap(earlier_betas_);
  }
  for (size_t to = 1; to < size_; ++to)
    for (size_t from = 0; from + 1 < size_; ++from)
      link_posteriors[to - 1][from] =
          from < to ? float(link_sums_[to * size_ + from] * transitions_[to - 1][from]) : 0;
}

}  // namespace halfpint::training

// Implements the softmax, the cross-entropy and its gradient in three passes over a row of logits.
#pragma once

#include "simd.h"

namespace halfpint::training {
namespace {

struct Softmax {
  float mean_logit, log_sum_exp;
  float normalizer;  // The exponentials times this are the probabilities.
};

// Replaces the logits by their exponentials, shifted so that the largest is 1.
inline Softmax exponentiate(float* logits, size_t size) {
  Floats maxima = broadcast(-__builtin_inff()), sums = {}, totals = {};
  for_each_vector(size, [&](auto at) {
    maxima = max(at.fill_rest(at.load(logits), -__builtin_inff()), maxima);
    sums += at.load(logits);
  });
  const float max_logit = max_of_lanes(maxima);
  for_each_vector(size, [&](auto at) {
    const Floats weights = at.fill_rest(exponential(at.load(logits) - max_logit), 0);
    totals += weights;
    at.store(weights, logits);
  });
  const float total = sum_of_lanes(totals);
  return {sum_of_lanes(sums) / float(size), max_logit + __builtin_logf(total), 1 / total};
}

// The loss is the logits' logsumexp minus their expectation under the target distribution. The
// gradient is the softmax minus that distribution.
float cross_entropy(float* logits, size_t size, const Target& target, float scale) {
  float* const teacher = target.teacher_logits;
  const float label_weight = teacher ? 1 - target.teacher_weight : 1;
  const float label_mass = label_weight * (1 - target.label_smoothing);
  const float uniform_mass = label_weight * target.label_smoothing;

  float expected_logit = label_mass * logits[target.label], teacher_factor = 0;
  if (teacher) {
    teacher_factor = target.teacher_weight * exponentiate(teacher, size).normalizer;
    Floats products = {};
    for_each_vector(size, [&](auto at) { products += at.load(teacher) * at.load(logits); });
    expected_logit += teacher_factor * sum_of_lanes(products);
  }
  const Softmax softmax = exponentiate(logits, size);
  expected_logit += uniform_mass * softmax.mean_logit;

  const float factor = scale * softmax.normalizer, uniform = scale * uniform_mass / float(size);
  for_each_vector(size, [&](auto at) {
    Floats gradient = at.load(logits) * factor - uniform;
    if (teacher) gradient -= at.load(teacher) * (scale * teacher_factor);
    at.store(gradient, logits);
  });
  logits[target.label] -= scale * label_mass;
  return softmax.log_sum_exp - expected_logit;
}

}  // namespace
}  // namespace halfpint::training

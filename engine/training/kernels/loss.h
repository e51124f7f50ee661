// Implements the losses and their gradients, each in a few passes over a row of logits.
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

float exponentiate_row(float* logits, size_t size) { return exponentiate(logits, size).normalizer; }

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

// With d the difference of the logits, the divergence is d's mean under p minus its mean under q.
float symmetric_kl(const float* p_logits, const float* q_logits, size_t size, float scale,
                   float* p_gradient, float* q_gradient) {
  __builtin_memcpy(p_gradient, p_logits, size * sizeof(float));
  __builtin_memcpy(q_gradient, q_logits, size * sizeof(float));
  const float p_normalizer = exponentiate(p_gradient, size).normalizer;
  const float q_normalizer = exponentiate(q_gradient, size).normalizer;

  Floats p_sums = {}, q_sums = {};
  for_each_vector(size, [&](auto at) {
    const Floats difference = at.load(p_logits) - at.load(q_logits);
    p_sums += at.load(p_gradient) * difference;
    q_sums += at.load(q_gradient) * difference;
  });
  const float p_mean = p_normalizer * sum_of_lanes(p_sums);
  const float q_mean = q_normalizer * sum_of_lanes(q_sums);

  for_each_vector(size, [&](auto at) {
    const Floats difference = at.load(p_logits) - at.load(q_logits);
    const Floats p = at.load(p_gradient) * (scale * p_normalizer);
    const Floats q = at.load(q_gradient) * (scale * q_normalizer);
    at.store(p - q + p * (difference - p_mean), p_gradient);
    at.store(q - p - q * (difference - q_mean), q_gradient);
  });
  return p_mean - q_mean;
}

}  // namespace
}  // namespace halfpint::training

// Implements a DAG's transitions and their gradient. Each head is attention with no values, and its
// weights are held as [key][query] too.
#pragma once

#include "attention.h"
#include "halfpint/kernel.h"

namespace halfpint::training {
namespace {

// Returns the softmax of each vertex's gates, as [head][vertex].
inline View gate_probabilities(const LinkArgs& args) {
  const size_t vertices = (args.gates.rows + kLanes - 1) / kLanes * kLanes;
  const View gates{args.gate_scratch, args.gates.columns, vertices, vertices};
  transpose_into(args.gates, gates);
  softmax_down_columns(gates, Mask::none);
  return gates;
}

void link(const LinkArgs& args, View transitions) {
  const View gates = gate_probabilities(args);
  for (size_t index = 0; index < gates.rows; ++index) {
    const Head head(args.attention, index);
    for (size_t key = 0; key < transitions.rows; ++key)
      for_each_vector(transitions.columns, [&](auto at) {
        const Floats earlier = index ? at.load(transitions[key]) : broadcast(kMinTransition);
        at.store(earlier + at.load(gates[index]) * at.load(head.weights[key]), transitions[key]);
      });
  }
}

// A link's posterior is shared among the heads, by their parts in its probability. The gradient of
// each softmax's input is then its expected counts less these.
void link_backward(const LinkArgs& args, View transitions, View posteriors, float scale,
                   View query_gradient, View key_gradient, View gate_gradient) {
  const View gates = gate_probabilities(args);
  for (size_t index = 0; index < gates.rows; ++index) {
    const Head head(args.attention, index);
    const View scores = head.weight_gradient;
    for_each_vector(transitions.columns, [&](auto at) {
      const Floats gate = at.load(gates[index]);
      Floats head_visits = {}, visits = {};
      for (size_t key = 0; key < transitions.rows; ++key) {
        const Floats posterior = at.load(posteriors[key]);
        const Floats part = gate * at.load(head.weights[key]) / at.load(transitions[key]);
        head_visits += posterior * part;
        visits += posterior;
        at.store(posterior * part, scores[key]);
      }
      for (size_t key = 0; key < transitions.rows; ++key)
        at.store(head_visits * at.load(head.weights[key]) - at.load(scores[key]), scores[key]);
      const Floats gradient = scale * (gate * visits - head_visits);
      for (size_t lane = 0; lane < at.count; ++lane)
        gate_gradient[at.first + lane][index] = gradient[lane];
    });
    const View queries = head.slice(args.attention.queries), keys = head.slice(args.attention.keys);
    multiply(transposed(scores), keys, scale * head.scale, head.slice(query_gradient));
    multiply(as_is(scores), queries, scale * head.scale, head.slice(key_gradient));
  }
}

}  // namespace
}  // namespace halfpint::training

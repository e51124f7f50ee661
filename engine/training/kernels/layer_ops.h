// Implements the fused operations of a layer that go token by token, and their gradients.
#pragma once

#include "../hash.h"
#include "simd.h"

namespace halfpint::training {
namespace {

constexpr float kNormEpsilon = 1e-6f;

// Applies dropout to one token's row. The same call serves the backward pass.
class RowDropout {
 public:
  RowDropout(const Dropout& dropout, size_t row)
      : key_(hash(dropout.token_keys[row] + dropout.site)),
        threshold_(uint32_t(double(dropout.probability) * 0xFFFFFFFFu)),
        scale_(1 / (1 - dropout.probability)) {}

  Floats operator()(Floats x, size_t column) const {
    if (!threshold_) return x;
    return hash((Bits)kLaneIndex + (key_ + uint32_t(column))) < threshold_ ? 0 : x * scale_;
  }

 private:
  uint32_t key_, threshold_;
  float scale_;
};

void add_positions(View x, float scale, View encodings, const uint32_t* positions,
                   Dropout dropout) {
  for (size_t row = 0; row < x.rows; ++row) {
    const RowDropout drop(dropout, row);
    for_each_vector(x.columns, [&](auto at) {
      at.store(drop(at.load(x[row]) * scale + at.load(encodings[positions[row]]), at.first),
               x[row]);
    });
  }
}

void add_positions_backward(View gradient, float scale, Dropout dropout) {
  for (size_t row = 0; row < gradient.rows; ++row) {
    const RowDropout drop(dropout, row);
    for_each_vector(gradient.columns, [&](auto at) {
      at.store(drop(at.load(gradient[row]) * scale, at.first), gradient[row]);
    });
  }
}

void add_and_norm(View x, View branch, const NormArgs& arguments) {
  const NormArgs args = arguments;  // A local copy, which no store can change.
  const float inverse_width = 1 / float(x.columns);
  for (size_t row = 0; row < x.rows; ++row) {
    const RowDropout drop(args.dropout, row);
    Floats sums = {}, squares = {};
    for_each_vector(x.columns, [&](auto at) {
      const Floats sum = at.load(x[row]) + drop(at.load(branch[row]), at.first);
      sums += sum;
      at.store(sum, x[row]);
    });
    const float mean = sum_of_lanes(sums) * inverse_width;
    for_each_vector(x.columns, [&](auto at) {
      const Floats centered = at.fill_rest(at.load(x[row]) - mean, 0);
      squares += centered * centered;
    });
    const float variance = sum_of_lanes(squares) * inverse_width;
    // An overflow gives NaN, as in PyTorch, and not a row of zeros that would hide it.
    const float inverse_stddev = 1 / __builtin_sqrtf(variance + kNormEpsilon) + 0 * variance;
    args.inverse_stddevs[row] = inverse_stddev;
    for_each_vector(x.columns, [&](auto at) {
      const Floats normalized = (at.load(x[row]) - mean) * inverse_stddev;
      at.store(normalized, args.normalized[row]);
      at.store(normalized * at.load(args.gain) + at.load(args.bias), x[row]);
    });
  }
}

void add_and_norm_backward(View gradient, View branch_gradient, const NormArgs& arguments,
                           float* gain_gradient, float* bias_gradient) {
  const NormArgs args = arguments;
  const float inverse_width = 1 / float(gradient.columns);
  for (size_t row = 0; row < gradient.rows; ++row) {
    Floats sums = {}, products = {};
    for_each_vector(gradient.columns, [&](auto at) {
      const Floats output = at.load(gradient[row]), normalized = at.load(args.normalized[row]);
      const Floats scaled = output * at.load(args.gain);
      sums += scaled;
      products += scaled * normalized;
      at.store(at.load(gain_gradient) + output * normalized, gain_gradient);
      at.store(at.load(bias_gradient) + output, bias_gradient);
    });
    const float mean = sum_of_lanes(sums) * inverse_width;
    const float mean_product = sum_of_lanes(products) * inverse_width;
    const float inverse_stddev = args.inverse_stddevs[row];
    const RowDropout drop(args.dropout, row);
    for_each_vector(gradient.columns, [&](auto at) {
      const Floats scaled = at.load(gradient[row]) * at.load(args.gain);
      const Floats input =
          (scaled - mean - at.load(args.normalized[row]) * mean_product) * inverse_stddev;
      at.store(input, gradient[row]);
      at.store(drop(input, at.first), branch_gradient[row]);
    });
  }
}

void relu(View x, uint16_t* mask) {
  for (size_t row = 0; row < x.rows; ++row)
    for_each_vector(x.columns, [&](auto at) {
      const Floats input = at.load(x[row]);
      *mask++ = positive_lanes(input);
      at.store(max(input, Floats{}), x[row]);
    });
}

void relu_backward(View gradient, const uint16_t* mask) {
  for (size_t row = 0; row < gradient.rows; ++row)
    for_each_vector(gradient.columns, [&](auto at) {
      at.store(keep_lanes(at.load(gradient[row]), *mask++), gradient[row]);
    });
}

void swish(View x, View derivatives) {
  for (size_t row = 0; row < x.rows; ++row)
    for_each_vector(x.columns, [&](auto at) {
      const Floats input = at.load(x[row]), gate = sigmoid(input);
      at.store(gate * (1 + input * (1 - gate)), derivatives[row]);
      at.store(input * gate, x[row]);
    });
}

void swish_backward(View gradient, View derivatives) {
  for (size_t row = 0; row < gradient.rows; ++row)
    for_each_vector(gradient.columns, [&](auto at) {
      at.store(at.load(gradient[row]) * at.load(derivatives[row]), gradient[row]);
    });
}

void ssru(View gates, View candidates, View states, View output) {
  for_each_vector(gates.columns, [&](auto at) {
    Floats state = {};
    for (size_t t = 0; t < gates.rows; ++t) {
      const Floats forget = sigmoid(at.load(gates[t]));
      state = forget * state + (1 - forget) * at.load(candidates[t]);
      at.store(forget, gates[t]);
      at.store(state, states[t]);
      at.store(max(state, Floats{}), output[t]);
    }
  });
}

void ssru_backward(View gates, View candidates, View states, View gradient) {
  for_each_vector(gates.columns, [&](auto at) {
    Floats state_gradient = {};
    for (size_t t = gates.rows; t--;) {
      state_gradient += at.load(states[t]) > 0 ? at.load(gradient[t]) : 0;
      const Floats forget = at.load(gates[t]), previous = t ? at.load(states[t - 1]) : Floats{};
      const Floats candidate_gradient = state_gradient * (1 - forget);
      at.store(candidate_gradient * forget * (previous - at.load(candidates[t])), gates[t]);
      at.store(candidate_gradient, candidates[t]);
      state_gradient *= forget;
    }
  });
}

}  // namespace
}  // namespace halfpint::training

// Steps AdamW and Muon on the pool's threads. training/optimizers.py is the reference, and owns
// their state.
#pragma once

#include "matrix.h"
#include "thread_pool.h"

namespace halfpint::training {

struct StepSettings {
  float learning_rate;
  float gradient_scale;  // From clipping.
  size_t step;           // Counted from 1, for AdamW's bias correction.
};

class Optimizer {
 public:
  Optimizer(const Kernel& kernel, ThreadPool& pool)
      : kernel_(kernel), pool_(pool), scratch_(pool.size()) {}

  // The arrays are contiguous, have the shape of `weights`, and must outlive this object.
  void add_adamw(View weights, const float* gradient, float* first_moment, float* second_moment,
                 float weight_decay);
  void add_muon(View weights, const float* gradient, float* momentum, float weight_decay);

  void step(const StepSettings& settings);

 private:
  struct AdamWChunk {
    float *weights, *first_moment, *second_moment;
    const float* gradient;
    size_t size;
    float weight_decay;
  };
  struct MuonMatrix {
    View weights;
    const float* gradient;
    float* momentum;
    float weight_decay;
  };
  struct Scratch {
    Matrix direction, gram, factor;
    Operand left, right, direction_operand;
  };

  void step_adamw(const AdamWChunk& chunk, const StepSettings& settings) const;
  void step_muon(const MuonMatrix& matrix, const StepSettings& settings, Scratch& scratch) const;
  void newton_schulz_step(View x, Scratch& scratch) const;

  const Kernel& kernel_;
  ThreadPool& pool_;
  std::vector<MuonMatrix> muon_;  // Largest first, so that the threads finish together.
  std::vector<AdamWChunk> adamw_;
  std::vector<Scratch> scratch_;
};

}  // namespace halfpint::training

// Computes an update's gradient on several threads, which meet only when it is complete.
#pragma once

#include <memory>

#include "network.h"

namespace halfpint::training {

// Threads train data-parallel. A replica's micro-batches run in a row, into a gradient of its own.
// Those gradients are added in order, so the sum does not depend on which thread took which
// replica.
using MicroBatches = std::vector<MicroBatch>;  // One replica's.

class Backpropagation {
 public:
  // The sum goes to `gradients`, which has an array for each parameter index. `teacher` may be
  // null.
  Backpropagation(ThreadPool& pool, Weights& weights, Weights* teacher,
                  std::vector<float*> gradients);
  Backpropagation(const Backpropagation&) = delete;

  // Both return the summed loss. The weights may have changed since the last call.
  double forward_backward(const std::vector<MicroBatches>& replicas, const LossSettings& settings);
  double evaluate(const std::vector<MicroBatches>& replicas, const LossSettings& settings);

  double gradient_norm();

 private:
  struct Worker {
    std::unique_ptr<Network> student, twin, teacher;
  };
  struct ReplicaGradient {
    std::vector<Buffer<float>> buffers;  // Empty for the first replica, which writes to the sum.
    std::vector<float*> arrays;
  };
  struct Chunk {
    size_t parameter;
    Range values;
  };

  double run(const std::vector<MicroBatches>& replicas, const LossSettings& settings,
             bool backward);
  double run_replica(const MicroBatches& batches, const LossSettings& settings, Worker& worker,
                     float* const* gradients);
  void add_replica_gradients(size_t replicas);

  ThreadPool& pool_;
  Weights &weights_, *teacher_;
  std::vector<Worker> workers_;
  std::vector<ReplicaGradient> gradients_;
  std::vector<Chunk> chunks_;  // The units in which threads share the work on a gradient.
};

}  // namespace halfpint::training

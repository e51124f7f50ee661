#include "backpropagation.h"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "dag_network.h"

namespace halfpint::training {
namespace {

constexpr size_t kChunkValues = 1 << 16;
constexpr uint32_t kFirstTwinSite = 1000;  // No model has this many layers with dropout.

}  // namespace

Backpropagation::Backpropagation(ThreadPool& pool, Weights& weights, Weights* teacher,
                                 std::vector<float*> gradients)
    : pool_(pool), weights_(weights), teacher_(teacher), workers_(pool.size()) {
  if (teacher && teacher->arch.vocab_size != weights.arch.vocab_size)
    throw std::invalid_argument("the teacher has another vocabulary");
  if (teacher && teacher->arch.is_dag()) throw std::invalid_argument("the teacher is a DAG");
  if (teacher) teacher->pack(pool, false);
  gradients_.push_back({{}, std::move(gradients)});
  for (const auto& entry : weights.parameters)
    for_each_range(entry.second.size(), kChunkValues,
                   [&](Range values) { chunks_.push_back({entry.second.index, values}); });
}

double Backpropagation::forward_backward(const std::vector<MicroBatches>& replicas,
                                         const LossSettings& settings) {
  if (replicas.empty()) throw std::invalid_argument("an update needs a replica");
  while (gradients_.size() < replicas.size()) {
    const size_t count = weights_.parameters.size();
    ReplicaGradient gradient{std::vector<Buffer<float>>(count), std::vector<float*>(count)};
    for (const auto& [name, parameter] : weights_.parameters) {
      gradient.buffers[parameter.index].resize(parameter.size());
      gradient.arrays[parameter.index] = gradient.buffers[parameter.index].data();
    }
    gradients_.push_back(std::move(gradient));
  }
  const double loss = run(replicas, settings, true);
  if (replicas.size() > 1) add_replica_gradients(replicas.size());
  return loss;
}

double Backpropagation::evaluate(const std::vector<MicroBatches>& replicas,
                                 const LossSettings& settings) {
  return run(replicas, settings, false);
}

double Backpropagation::run(const std::vector<MicroBatches>& replicas, const LossSettings& settings,
                            bool backward) {
  weights_.pack(pool_, backward);
  std::vector<double> losses(replicas.size());
  try {
    pool_.run(replicas.size(), [&](size_t replica, size_t thread) {
      float* const* gradients = backward ? gradients_[replica].arrays.data() : nullptr;
      losses[replica] = run_replica(replicas[replica], settings, workers_[thread], gradients);
    });
  } catch (const std::bad_alloc&) {
    for (Worker& worker : workers_) worker = {};  // The caller retries with smaller micro-batches.
    throw;
  }
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

double Backpropagation::run_replica(const MicroBatches& batches, const LossSettings& settings,
                                    Worker& worker, float* const* gradients) {
  if (!worker.student)
    worker.student = weights_.arch.is_dag() ? std::make_unique<DagNetwork>(weights_)
                                            : std::make_unique<Network>(weights_);
  if (!worker.teacher && teacher_) worker.teacher = std::make_unique<Network>(*teacher_);
  if (!worker.twin && settings.r_drop)
    worker.twin = std::make_unique<Network>(weights_, kFirstTwinSite);
  Network* const twin = settings.r_drop ? worker.twin.get() : nullptr;
  // The first micro-batch overwrites the matrices' gradients, which saves clearing them.
  for (const auto& [name, parameter] : weights_.parameters)
    if (gradients && (!parameter.is_matrix || batches.empty()))
      std::fill_n(gradients[parameter.index], parameter.size(), 0.0f);
  double loss = 0;
  for (size_t i = 0; i < batches.size(); ++i)
    loss +=
        worker.student->loss(batches[i], settings, worker.teacher.get(), twin, gradients, i > 0);
  return loss;
}

void Backpropagation::add_replica_gradients(size_t replicas) {
  pool_.run(chunks_.size(), [&](size_t index, size_t) {
    const auto [parameter, values] = chunks_[index];
    for (size_t replica = 1; replica < replicas; ++replica)
      weights_.kernel.ops.scale_and_add(1, gradients_[replica].arrays[parameter] + values.first, 1,
                                        gradients_[0].arrays[parameter] + values.first,
                                        values.count);
  });
}

double Backpropagation::gradient_norm() {
  std::vector<double> squares(chunks_.size());
  pool_.run(chunks_.size(), [&](size_t index, size_t) {
    const auto [parameter, values] = chunks_[index];
    const float* gradient = gradients_[0].arrays[parameter] + values.first;
    squares[index] = weights_.kernel.ops.sum_of_squares(gradient, values.count);
  });
  return std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0));
}

}  // namespace halfpint::training

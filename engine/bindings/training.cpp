// Binds the training engine to Python. `training/native.py` is the only caller.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "training/backpropagation.h"
#include "training/dispatch.h"
#include "training/optimizer.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace halfpint::training {
namespace {

// The engine works in place on float arrays, which their Python owner must keep alive.
using Floats = nb::ndarray<float, nb::c_contig, nb::device::cpu>;
using NamedFloats = std::map<std::string, Floats>;
template <class Scalar>
using Values = nb::ndarray<const Scalar, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;

template <class Scalar>
std::vector<Scalar> to_vector(const Values<Scalar>& array) {
  return {array.data(), array.data() + array.shape(0)};
}

View view_of(const Floats& array) {
  if (array.ndim() < 1 || array.ndim() > 2) throw std::invalid_argument("expected 1 or 2 axes");
  const size_t columns = array.shape(array.ndim() - 1);
  return {array.data(), array.ndim() == 2 ? array.shape(0) : 1, columns, columns};
}

float* data_of(const Floats& array, size_t size) {
  if (array.size() != size) throw std::invalid_argument("an array's size is not its parameter's");
  return array.data();
}

// Returns each kernel's name, and whether its GEMMs are in bf16.
std::vector<std::pair<std::string, bool>> describe_kernels() {
  std::vector<std::pair<std::string, bool>> kernels;
  for (const Kernel* kernel : supported_kernels())
    kernels.emplace_back(kernel->name, kernel->gemm.values_per_word == 2);
  return kernels;
}

const Kernel& find_kernel(const std::string& name) {
  for (const Kernel* kernel : supported_kernels())
    if (name == kernel->name) return *kernel;
  throw std::invalid_argument("this CPU lacks the kernel " + name);
}

void init_weights(Weights* self, const std::string& kernel, const NamedFloats& tensors,
                  Quantization quantization, const NamedFloats& grid_steps, const Floats& encodings,
                  size_t vocab_size, size_t width, size_t heads, size_t feed_forward,
                  size_t encoder_layers, size_t decoder_layers, const std::string& decoder,
                  const std::string& activation, size_t upsample) {
  Architecture arch{vocab_size,
                    width,
                    heads,
                    feed_forward,
                    encoder_layers,
                    decoder_layers,
                    decoder == "ssru",
                    activation == "swish"};
  arch.upsample = upsample;
  std::map<std::string, Parameter> parameters;
  for (const auto& [name, tensor] : tensors) {
    const View grid = grid_steps.count(name) ? view_of(grid_steps.at(name)) : View{};
    parameters.emplace(name,
                       Parameter{parameters.size(), view_of(tensor), tensor.ndim() == 2, grid});
  }
  new (self)
      Weights(find_kernel(kernel), arch, quantization, std::move(parameters), view_of(encodings));
}

void init_backpropagation(Backpropagation* self, ThreadPool& pool, Weights& weights,
                          Weights* teacher, const NamedFloats& gradients) {
  std::vector<float*> arrays(weights.parameters.size());
  for (const auto& [name, parameter] : weights.parameters)
    arrays[parameter.index] = data_of(gradients.at(name), parameter.size());
  new (self) Backpropagation(pool, weights, teacher, std::move(arrays));
}

void init_micro_batch(MicroBatch* self, Values<uint32_t> source_ids,
                      Values<uint32_t> source_lengths, Values<uint32_t> target_ids,
                      Values<uint32_t> target_lengths, Values<uint32_t> pairs,
                      Values<uint32_t> source_groups, Values<uint32_t> target_groups,
                      Values<float> teacher_weights, float glancing, uint32_t dropout_seed) {
  new (self)
      MicroBatch{{to_vector(source_ids), to_vector(source_lengths), to_vector(pairs), dropout_seed},
                 {to_vector(target_ids), to_vector(target_lengths), to_vector(pairs), dropout_seed},
                 to_vector(teacher_weights),
                 glancing};
  self->source.alignment_groups = to_vector(source_groups);
  self->target.alignment_groups = to_vector(target_groups);
}

void init_optimizer(Optimizer* self, const std::string& kernel, ThreadPool& pool) {
  new (self) Optimizer(find_kernel(kernel), pool);
}

void add_adamw(Optimizer& optimizer, Floats weights, Floats gradient, Floats first_moment,
               Floats second_moment, float weight_decay) {
  const size_t size = weights.size();
  optimizer.add_adamw(view_of(weights), data_of(gradient, size), data_of(first_moment, size),
                      data_of(second_moment, size), weight_decay);
}

void add_muon(Optimizer& optimizer, Floats weights, Floats gradient, Floats momentum,
              float weight_decay) {
  const size_t size = weights.size();
  optimizer.add_muon(view_of(weights), data_of(gradient, size), data_of(momentum, size),
                     weight_decay);
}

}  // namespace

void bind(nb::module_ module) {
  module.def("kernels", describe_kernels);
  nb::class_<ThreadPool>(module, "ThreadPool").def(nb::init<size_t>());

  nb::enum_<Quantization>(module, "Quantization")
      .value("none", Quantization::none)
      .value("int8_per_row", Quantization::int8_per_row)
      .value("int8_per_tensor", Quantization::int8_per_tensor)
      .value("int4", Quantization::int4);
  nb::class_<Weights>(module, "Weights")
      .def("__init__", init_weights, "kernel"_a, "tensors"_a.noconvert(), "quantization"_a,
           "grid_steps"_a.noconvert(), "encodings"_a.noconvert(), "vocab_size"_a, "width"_a,
           "heads"_a, "feed_forward"_a, "encoder_layers"_a, "decoder_layers"_a, "decoder"_a,
           "activation"_a, "upsample"_a, nb::keep_alive<1, 3>(), nb::keep_alive<1, 5>(),
           nb::keep_alive<1, 6>());

  nb::class_<MicroBatch>(module, "MicroBatch").def("__init__", init_micro_batch);
  nb::class_<LossSettings>(module, "LossSettings")
      .def(nb::init<float, float, float, float, float>(), "dropout"_a, "label_smoothing"_a,
           "r_drop"_a, "guided_alignment"_a, "scale"_a);
  nb::class_<Backpropagation>(module, "Backpropagation")
      .def("__init__", init_backpropagation, "pool"_a, "weights"_a, "teacher"_a.none(),
           "gradients"_a.noconvert(), nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(),
           nb::keep_alive<1, 4>(), nb::keep_alive<1, 5>())
      .def("forward_backward", &Backpropagation::forward_backward, ReleaseGil())
      .def("evaluate", &Backpropagation::evaluate, ReleaseGil())
      .def("gradient_norm", &Backpropagation::gradient_norm, ReleaseGil());

  nb::class_<StepSettings>(module, "StepSettings")
      .def(nb::init<float, float, size_t>(), "learning_rate"_a, "gradient_scale"_a, "step"_a);
  nb::class_<Optimizer>(module, "Optimizer")
      .def("__init__", init_optimizer, nb::keep_alive<1, 3>())
      .def("add_adamw", add_adamw, "weights"_a.noconvert(), "gradient"_a.noconvert(),
           "exp_avg"_a.noconvert(), "exp_avg_sq"_a.noconvert(), "weight_decay"_a)
      .def("add_muon", add_muon, "weights"_a.noconvert(), "gradient"_a.noconvert(),
           "momentum"_a.noconvert(), "weight_decay"_a)
      .def("step", &Optimizer::step, ReleaseGil());
}

}  // namespace halfpint::training

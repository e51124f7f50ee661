// The Python bindings. `native.py` is their only caller.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <stdexcept>

#include "halfpint/dispatch.h"
#include "halfpint/search.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace halfpint {
namespace {

template <class Scalar, int kAxes>
using Array = nb::ndarray<const Scalar, nb::ndim<kAxes>, nb::c_contig, nb::device::cpu>;

// Arrays are never converted, so the pointers stay valid for as long as the dict does.
class NumpyTensors : public TensorSource {
 public:
  explicit NumpyTensors(const nb::dict& tensors) : tensors_(tensors) {}

  MatrixView matrix(const std::string& name, size_t outputs, size_t inputs) const override {
    const auto fits = [&](const auto& array) {
      return array.shape(0) == outputs && array.shape(1) == inputs;
    };
    if (Array<float, 2> floats; view(name, floats) && fits(floats))
      return {floats.data(), nullptr, outputs, inputs};
    if (Array<int8_t, 2> integers; view(name, integers) && fits(integers))
      return {nullptr, integers.data(), outputs, inputs};
    throw misfit(name);
  }

  const float* vector(const std::string& name, size_t size) const override {
    if (Array<float, 1> floats; view(name, floats) && floats.shape(0) == size) return floats.data();
    throw misfit(name);
  }

 private:
  template <class View>
  bool view(const std::string& name, View& array) const {
    return tensors_.contains(name.c_str()) &&
           nb::try_cast(tensors_[name.c_str()], array, /*convert=*/false);
  }

  static std::invalid_argument misfit(const std::string& name) {
    return std::invalid_argument("tensor " + name + " is missing, or has the wrong type or shape");
  }

  const nb::dict& tensors_;
};

Dtype dtype_named(const std::string& name) {
  if (name == "fp32") return Dtype::fp32;
  if (name == "bf16") return Dtype::bf16;
  if (name == "int8") return Dtype::int8;
  throw std::invalid_argument("unknown dtype " + name);
}

Kernel kernel_named(const std::string& name) {
  for (const Kernel& kernel : supported_kernels())
    if (name == kernel.name) return kernel;
  throw std::invalid_argument("this CPU lacks the kernel " + name);
}

std::vector<std::string> kernel_names() {
  std::vector<std::string> names;
  for (const Kernel& kernel : supported_kernels()) names.push_back(kernel.name);
  return names;
}

template <class Scalar>
std::vector<Scalar> copy_of(const Array<Scalar, 1>& array) {
  return {array.data(), array.data() + array.shape(0)};
}

using ShortlistArrays = std::tuple<size_t, Array<uint32_t, 1>, Array<uint16_t, 1>>;

void construct(Model* self, const nb::dict& tensors, const std::optional<ShortlistArrays>& arrays,
               const std::string& dtype, const std::string& kernel, size_t vocab_size, size_t width,
               size_t heads, size_t feed_forward, size_t encoder_layers, size_t decoder_layers,
               const std::string& decoder, const std::string& activation) {
  const Architecture shape{vocab_size,
                           width,
                           heads,
                           feed_forward,
                           encoder_layers,
                           decoder_layers,
                           decoder == "ssru",
                           activation == "swish"};
  std::optional<Shortlist> shortlist;
  if (arrays) {
    const auto& [first, offsets, targets] = *arrays;
    shortlist.emplace(vocab_size, first, copy_of(offsets), copy_of(targets));
  }
  new (self) Model(shape, {dtype_named(dtype), kernel_named(kernel)}, NumpyTensors(tensors),
                   std::move(shortlist));
}

// `search`, with the GIL released. Its last argument becomes a Python function, which is called now
// and then: that lets Ctrl-C through, and what it raises stops the search.
template <class... Arguments, class Search>
auto interruptible(Search search) {
  return [search](const Model& model, const std::vector<Ids>& sources,
                  const Arguments&... arguments, const nb::callable& check) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds kInterval(50);
    auto due = Clock::now() + kInterval;
    const nb::gil_scoped_release released;
    return search(model, sources, arguments..., [&] {
      if (Clock::now() < due) return;
      const nb::gil_scoped_acquire held;
      check();
      due = Clock::now() + kInterval;
    });
  };
}

}  // namespace
}  // namespace halfpint

NB_MODULE(_native, module) {
  using namespace halfpint;
  using Limits = std::vector<size_t>;

  module.def("kernels", kernel_names);
  nb::class_<Model>(module, "Model")
      .def("__init__", construct, "tensors"_a, "shortlist"_a.none(), "dtype"_a, "kernel"_a,
           "vocab_size"_a, "width"_a, "heads"_a, "feed_forward"_a, "encoder_layers"_a,
           "decoder_layers"_a, "decoder"_a, "activation"_a)
      .def_prop_ro(
          "emulates_bf16",
          [](const Model& model) { return model.arithmetic.storage() != model.arithmetic.dtype; })
      .def("greedy", interruptible<Limits, bool>(greedy))
      .def("beam_search", interruptible<Limits, size_t>(beam_search))
      .def("log_probabilities", interruptible<std::vector<Ids>>(log_probabilities));
}

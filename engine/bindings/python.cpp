// Binds the engine to Python. `inference/native.py` is the only caller.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <stdexcept>

#include "halfpint/dag_search.h"
#include "halfpint/dispatch.h"
#include "halfpint/search.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace halfpint {
namespace {

template <class Scalar, int kAxes>
using Array = nb::ndarray<const Scalar, nb::ndim<kAxes>, nb::c_contig, nb::device::cpu>;

// Reads tensors from a dict of NumPy arrays. Arrays are never converted, so the pointers stay valid
// for as long as the dict does.
class NumpyTensors : public TensorSource {
 public:
  explicit NumpyTensors(const nb::dict& tensors) : tensors_(tensors) {}

  MatrixView matrix(const std::string& name, size_t outputs, size_t inputs) const override {
    const auto has_shape = [&](const auto& array) {
      return array.shape(0) == outputs && array.shape(1) == inputs;
    };
    if (Array<float, 2> floats; try_view(name, floats) && has_shape(floats))
      return {floats.data(), nullptr, outputs, inputs};
    if (Array<int8_t, 2> integers; try_view(name, integers) && has_shape(integers))
      return {nullptr, integers.data(), outputs, inputs};
    throw bad_tensor(name);
  }

  const float* vector(const std::string& name, size_t size) const override {
    if (Array<float, 1> floats; try_view(name, floats) && floats.shape(0) == size)
      return floats.data();
    throw bad_tensor(name);
  }

 private:
  template <class View>
  bool try_view(const std::string& name, View& array) const {
    return tensors_.contains(name.c_str()) &&
           nb::try_cast(tensors_[name.c_str()], array, /*convert=*/false);
  }

  static std::invalid_argument bad_tensor(const std::string& name) {
    return std::invalid_argument("tensor " + name + " is missing, or has the wrong type or shape");
  }

  const nb::dict& tensors_;
};

Dtype parse_dtype(const std::string& name) {
  if (name == "fp32") return Dtype::fp32;
  if (name == "bf16") return Dtype::bf16;
  if (name == "int8") return Dtype::int8;
  throw std::invalid_argument("unknown dtype " + name);
}

Kernel find_kernel(const std::string& name) {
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
std::vector<Scalar> to_vector(const Array<Scalar, 1>& array) {
  return {array.data(), array.data() + array.shape(0)};
}

using ShortlistArrays = std::tuple<size_t, Array<uint32_t, 1>, Array<uint16_t, 1>>;

void init_model(Model* self, const nb::dict& tensors, const std::optional<ShortlistArrays>& arrays,
                const std::string& dtype, const std::string& kernel, size_t vocab_size,
                size_t width, size_t heads, size_t feed_forward, size_t encoder_layers,
                size_t decoder_layers, const std::string& decoder, const std::string& activation,
                const std::string& positions, const std::string& source_embedding,
                const std::string& start, size_t upsample) {
  const Architecture arch{vocab_size,
                          width,
                          heads,
                          feed_forward,
                          encoder_layers,
                          decoder_layers,
                          decoder == "ssru",
                          activation == "swish",
                          positions == "transformers",
                          source_embedding == "separate",
                          start == "learned",
                          upsample};
  std::optional<Shortlist> shortlist;
  if (arrays) {
    const auto& [first, offsets, targets] = *arrays;
    shortlist.emplace(vocab_size, first, to_vector(offsets), to_vector(targets));
  }
  new (self) Model(arch, {parse_dtype(dtype), find_kernel(kernel)}, NumpyTensors(tensors),
                   std::move(shortlist));
}

// Wraps `search` to run with the GIL released. Its last argument becomes a Python callback, which
// runs at most every 50 ms: that lets Python handle Ctrl-C, and an exception stops the search.
template <class Decoder, class... Arguments, class Search>
auto interruptible(Search search) {
  return [search](const Decoder& decoder, const std::vector<Ids>& sources,
                  const Arguments&... arguments, const nb::callable& poll) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds kInterval(50);
    auto next_poll = Clock::now() + kInterval;
    const nb::gil_scoped_release released;
    return search(decoder, sources, arguments..., [&] {
      if (Clock::now() < next_poll) return;
      const nb::gil_scoped_acquire acquired;
      poll();
      next_poll = Clock::now() + kInterval;
    });
  };
}

}  // namespace
}  // namespace halfpint

namespace halfpint::training {
void bind(nb::module_ module);  // In training.cpp.
}

NB_MODULE(_native, module) {
  using namespace halfpint;
  using MaxLengths = std::vector<size_t>;

  // A model that an exception's traceback still holds at exit is no leak worth a page of stderr.
  nb::set_leak_warnings(false);

  module.def("kernels", kernel_names);
  nb::class_<Model>(module, "Model")
      .def("__init__", init_model, "tensors"_a, "shortlist"_a.none(), "dtype"_a, "kernel"_a,
           "vocab_size"_a, "width"_a, "heads"_a, "feed_forward"_a, "encoder_layers"_a,
           "decoder_layers"_a, "decoder"_a, "activation"_a, "positions"_a = "marian",
           "source_embedding"_a = "tied", "start"_a = "zero", "upsample"_a = 0)
      .def_prop_ro("emulates_bf16", [](const Model& model) {
        return model.backend.storage() != model.backend.dtype;
      });
  nb::class_<Ensemble>(module, "Ensemble")
      .def(nb::init<std::vector<const Model*>>(), nb::keep_alive<1, 2>())
      .def("greedy", interruptible<Ensemble, MaxLengths, bool>(greedy))
      .def("beam_search", interruptible<Ensemble, MaxLengths, size_t>(beam_search))
      .def("log_probabilities", interruptible<Ensemble, std::vector<Ids>>(log_probabilities));
  // Its searches go by the names of those that they stand in for.
  nb::class_<Dag>(module, "Dag")
      .def(nb::init<const Model&, size_t>(), nb::keep_alive<1, 2>())
      .def("greedy", interruptible<Dag, MaxLengths, bool>(lookahead))
      .def("beam_search", interruptible<Dag, MaxLengths, size_t>(joint_viterbi))
      .def("log_probabilities", interruptible<Dag, std::vector<Ids>>(prefix_log_probabilities));
#ifdef HALFPINT_TRAINING
  training::bind(module.def_submodule("training"));
#endif
}

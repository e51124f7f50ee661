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
#ifdef HALFPINT_TEXT
#include "../src/text/sentence_translator.h"
#endif

namespace nb = nanobind;
using namespace nb::literals;

namespace halfpint {
namespace {

template <class Scalar, int kAxes>
using Array = nb::ndarray<const Scalar, nb::ndim<kAxes>, nb::c_contig, nb::device::cpu>;

// Adds a view of a NumPy array, if it has this type. It is never converted, so the view stays valid
// for as long as the array does.
template <class Scalar>
bool try_add(Tensors& tensors, nb::handle name, nb::handle value) {
  nb::ndarray<const Scalar, nb::c_contig, nb::device::cpu> array;
  if (!nb::try_cast(value, array, /*convert=*/false)) return false;
  tensors.add(nb::cast<std::string>(name),
              {array.data(), Shape(array.shape_ptr(), array.shape_ptr() + array.ndim())});
  return true;
}

Tensors view_tensors(const nb::dict& arrays) {
  Tensors tensors;
  for (const auto [name, array] : arrays)
    if (!try_add<float>(tensors, name, array) && !try_add<int8_t>(tensors, name, array))
      try_add<uint8_t>(tensors, name, array);
  return tensors;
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
                const std::string& start, size_t upsample, const std::string& scales) {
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
  new (self)
      Model(arch, view_tensors(tensors), scales == "tensor" ? Scales::per_tensor : Scales::per_row,
            std::move(shortlist), parse_dtype(dtype), find_kernel(kernel));
}

// Runs `search` with the GIL released. It polls through a Python callback, at most every 50 ms:
// that lets Python handle Ctrl-C, and an exception stops the search.
template <class Search>
auto without_gil(const nb::callable& poll, Search search) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval(50);
  auto next_poll = Clock::now() + kInterval;
  const nb::gil_scoped_release released;
  return search([&] {
    if (Clock::now() < next_poll) return;
    const nb::gil_scoped_acquire acquired;
    poll();
    next_poll = Clock::now() + kInterval;
  });
}

// Wraps a search over token ids as a method, whose last argument is the Python callback.
template <class Decoder, class... Arguments, class Search>
auto interruptible(Search search) {
  return [search](const Decoder& decoder, const std::vector<Ids>& sources,
                  const Arguments&... arguments, const nb::callable& callback) {
    return without_gil(
        callback, [&](const Poll& poll) { return search(decoder, sources, arguments..., poll); });
  };
}

nb::bytes to_bytes(const std::vector<float>& values) {
  return nb::bytes(values.data(), values.size() * sizeof(float));
}

#ifdef HALFPINT_TEXT
void init_translator(SentenceTranslator* self, std::vector<const Model*> models,
                     const nb::bytes& source, const nb::bytes& target) {
  new (self) SentenceTranslator(std::move(models), {source.c_str(), source.size()},
                                {target.c_str(), target.size()});
}

auto translate(const SentenceTranslator& translator, const std::vector<std::string>& sentences,
               const std::string& language, const Ids& source_prefix, size_t beam_size,
               size_t batch_size, size_t threads, bool scores, const nb::callable& callback) {
  return without_gil(callback, [&](const Poll& poll) {
    return translator.translate(sentences, {language, source_prefix},
                                {beam_size, batch_size, threads, scores}, poll);
  });
}

std::string postprocess(const SentenceTranslator& translator, const Ids& ids,
                        const std::string& source, const Ids& source_ids,
                        const std::string& language) {
  for (const Ids* side : {&ids, &source_ids})
    for (const int32_t id : *side)
      if (size_t(id) >= translator.source_tokenizer().size())
        throw std::invalid_argument("a token id is outside the vocabulary");
  return translator.postprocess(ids, {source, source_ids}, {language, {}});
}
#endif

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
           "source_embedding"_a = "tied", "start"_a = "zero", "upsample"_a = 0, "scales"_a = "row")
      .def_prop_ro("emulates_bf16", [](const Model& model) {
        return model.backend.dtype == Dtype::bf16 && model.backend.storage != Storage::bf16;
      });
  nb::class_<Trace>(module, "Trace")
      .def_ro("log_probs", &Trace::log_probs)
      .def_prop_ro("alignment", [](const Trace& trace) { return to_bytes(trace.alignment); });
  nb::class_<Ensemble>(module, "Ensemble")
      .def(nb::init<std::vector<const Model*>, size_t>(), nb::keep_alive<1, 2>())
      .def("greedy", interruptible<Ensemble, MaxLengths, bool>(greedy))
      .def("beam_search", interruptible<Ensemble, MaxLengths, size_t>(beam_search))
      .def("traced_greedy", interruptible<Ensemble, MaxLengths, bool>(traced_greedy))
      .def("traced_beam_search", interruptible<Ensemble, MaxLengths, size_t>(traced_beam_search))
      .def("log_probabilities", interruptible<Ensemble, std::vector<Ids>>(log_probabilities));
  // Its searches go by the names of those that they stand in for.
  nb::class_<Dag>(module, "Dag")
      .def(nb::init<const Model&, size_t>(), nb::keep_alive<1, 2>())
      .def("greedy", interruptible<Dag, MaxLengths, bool>(lookahead))
      .def("beam_search", interruptible<Dag, MaxLengths, size_t>(joint_viterbi))
      .def("log_probabilities", interruptible<Dag, std::vector<Ids>>(prefix_log_probabilities));
#ifdef HALFPINT_TEXT
  nb::class_<SentenceTranslator>(module, "SentenceTranslator")
      .def("__init__", init_translator, nb::keep_alive<1, 2>())
      .def("translate", translate)
      .def("postprocess", postprocess);
#endif
#ifdef HALFPINT_TRAINING
  training::bind(module.def_submodule("training"));
#endif
}

// Implements halfpint.h. No exception leaves these functions.
#include <cstdlib>
#include <cstring>

#include "../src/formats/model_file.h"
#include "../src/text/line_translator.h"
#include "../src/text/unicode.h"
#include "halfpint.h"
#include "halfpint/dispatch.h"

using namespace halfpint;

struct halfpint_model {
  SearchOptions search;
  std::unique_ptr<LoadedModel> loaded;
};

namespace {

constexpr int kMaxBeam = 64, kMaxThreads = 1024;

// Returns a copy for halfpint_free.
char* to_c_string(const std::string& text) {
  void* const copy = std::malloc(text.size() + 1);
  if (!copy) throw std::bad_alloc();
  return static_cast<char*>(std::memcpy(copy, text.c_str(), text.size() + 1));
}

void report(const char* message, char** error) noexcept try {
  // A message may quote a path or a damaged file, which need not be UTF-8.
  if (error) *error = to_c_string(encode_utf8(decode_utf8(message)));
} catch (const std::bad_alloc&) {
}

// Returns what `call` does, or null if it throws.
template <class Call>
auto guarded(char** error, Call call) noexcept -> decltype(call()) {
  if (error) *error = nullptr;
  try {
    return call();
  } catch (const std::bad_alloc&) {
    report("out of memory. Use a smaller model, or less text in a call.", error);
  } catch (const std::exception& exception) {
    report(exception.what(), error);
  } catch (...) {
    report("an unknown error occurred.", error);
  }
  return nullptr;
}

void require_pointer(const void* pointer, const std::string& name) {
  if (!pointer) throw std::invalid_argument(name + " is NULL.");
}

// Sets `setting` to an option's value, unless that is 0.
void apply_count(const std::string& name, int value, int limit, size_t& setting) {
  if (value < 0 || value > limit)
    throw std::invalid_argument(name + " must be from 1 to " + std::to_string(limit) + ", not " +
                                std::to_string(value) + ".");
  if (value) setting = size_t(value);
}

template <class Load>
halfpint_model* open_with(const halfpint_options* given, Load load) {
  const halfpint_options options = given ? *given : halfpint_options{};
  for (const size_t word : options.reserved)
    if (word)
      throw std::invalid_argument("the options have an unknown field set. Zero them first.");
  auto model = std::make_unique<halfpint_model>();
  apply_count("threads", options.threads, kMaxThreads, model->search.threads);
  apply_count("beam", options.beam, kMaxBeam, model->search.beam_size);
  apply_count("batch_size", options.batch_size, INT32_MAX, model->search.batch_size);
  const std::string dtype = options.dtype ? options.dtype : "auto";
  model->loaded =
      load(LoadOptions{dtype == "auto" ? std::nullopt : std::optional(parse_dtype(dtype)),
                       find_kernel(options.kernel ? options.kernel : ""), !options.no_shortlist});
  return model.release();
}

}  // namespace

halfpint_model* halfpint_open(const char* path, const halfpint_options* options, char** error) {
  return guarded(error, [&] {
    require_pointer(path, "the path");
    return open_with(options, [&](const auto& load) { return LoadedModel::from_path(path, load); });
  });
}

halfpint_model* halfpint_open_memory(const void* bytes, size_t size,
                                     const halfpint_options* options, char** error) {
  return guarded(error, [&] {
    require_pointer(bytes, "the pointer to the model's bytes");
    const std::string_view file(static_cast<const char*>(bytes), size);
    return open_with(options,
                     [&](const auto& load) { return LoadedModel::from_bytes(file, load); });
  });
}

char* halfpint_translate(halfpint_model* model, const char* utf8, char** error) {
  return halfpint_translate_to(model, utf8, nullptr, error);
}

char* halfpint_translate_to(halfpint_model* model, const char* utf8, const char* language,
                            char** error) {
  return guarded(error, [&] {
    require_pointer(model, "the model");
    require_pointer(utf8, "the text");
    const Target target = model->loaded->target_for(language ? language : "");
    return to_c_string(translate_lines(model->loaded->translator(), utf8, target, model->search));
  });
}

const char* halfpint_source_language(const halfpint_model* model) {
  return model ? model->loaded->source_language.c_str() : nullptr;
}

const char* halfpint_target_language(const halfpint_model* model) {
  return model ? model->loaded->target_language.c_str() : nullptr;
}

const char* halfpint_version() { return HALFPINT_VERSION; }
void halfpint_free(char* text) { std::free(text); }
void halfpint_close(halfpint_model* model) { delete model; }

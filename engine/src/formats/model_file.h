// Loads a model file of any format version and family. See docs/reference/model-format.md.
#pragma once

#include <map>

#include "../text/sentence_translator.h"

namespace halfpint {

class TensorFile;

struct LoadOptions {
  std::optional<Dtype> dtype;  // The default is int8 for a binarized file, and fp32 for others.
  Kernel kernel;
  bool use_shortlist = true;
};

// Holds all that translating needs of a model file. It points into itself, so it never moves.
class LoadedModel {
 public:
  // Both throw `std::runtime_error`, with a message for the user, if the file is unusable.
  static std::unique_ptr<LoadedModel> from_path(const std::string& path, const LoadOptions&);
  static std::unique_ptr<LoadedModel> from_bytes(std::string_view bytes, const LoadOptions&,
                                                 const std::string& name = "the model");

  const Model& model() const { return model_; }
  const SentenceTranslator& translator() const { return *translator_; }
  // Returns how to ask for a language, or with "" for the only one. Throws if the model cannot.
  Target target_for(const std::string& language) const;

  const std::string source_language, target_language;

 private:
  LoadedModel(const TensorFile& file, const LoadOptions& options);

  Model model_;
  std::optional<SentenceTranslator> translator_;
  Ids source_prefix_;
  std::map<std::string, int32_t> target_tags_;  // By language code, if there is a choice.
};

}  // namespace halfpint

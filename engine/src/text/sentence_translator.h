// Translates normalized sentences, from text to text: it tokenizes, searches, detokenizes and
// removes repetitions. C, WebAssembly and Python all translate through this.
// `inference/sentence_translator.py` is the reference implementation.
#pragma once

#include "halfpint/search.h"
#include "tokenizer.h"

namespace halfpint {

struct SearchOptions {
  size_t beam_size = 1;
  size_t batch_size = 32;
  size_t threads = 1;   // Only a DAG's threads can share a sentence.
  bool scores = false;  // Whether greedy search computes them.
};

struct Target {
  std::string language;
  Ids source_prefix;  // The tag that asks for the language, if the model needs one.
};

// The text, and the mean log-probability per token.
using Translation = std::pair<std::string, double>;

class SentenceTranslator {
 public:
  // Takes one model or an ensemble, which must outlive it, and their SentencePiece models. If the
  // vocabulary is joint, `target_vocabulary` is empty.
  SentenceTranslator(std::vector<const Model*> models, std::string_view source_vocabulary,
                     std::string_view target_vocabulary);

  // Returns each sentence's translations, best first.
  std::vector<std::vector<Translation>> translate(const std::vector<std::string>& sentences,
                                                  const Target& target,
                                                  const SearchOptions& options,
                                                  const Poll& poll) const;

  // A sentence that has been tokenized, without any prefix or EOS.
  struct Sentence {
    std::string text;
    Ids ids;
  };
  std::vector<std::vector<Translation>> translate(const std::vector<Sentence>& sentences,
                                                  const Target& target,
                                                  const SearchOptions& options,
                                                  const Poll& poll) const;

  // Detokenizes a hypothesis, and removes its repetitions.
  std::string postprocess(Ids ids, const Sentence& source, const Target& target) const;

  const Tokenizer& source_tokenizer() const { return *source_; }

 private:
  std::vector<std::vector<Hypothesis>> search(const std::vector<Ids>& sources,
                                              const SearchOptions& options, const Poll& poll) const;
  const Architecture& arch() const { return models_.front()->arch; }

  std::vector<const Model*> models_;
  std::shared_ptr<const Tokenizer> source_, target_;
};

}  // namespace halfpint

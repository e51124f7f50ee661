#include "sentence_translator.h"

#include <algorithm>
#include <stdexcept>

#include "halfpint/dag_search.h"
#include "repetition.h"
#include "unicode.h"

namespace halfpint {
namespace {

// Returns whether the piece at `index` is of a word, and equals the one before it. Digits, bytes
// and short pieces within a word do not count, as `100` and `schwerer` are no mistakes.
bool is_repeat(const Ids& ids, size_t index, const Tokenizer& tokenizer) {
  if (index == 0 || ids[index] != ids[index - 1]) return false;
  const std::string_view piece = tokenizer.piece(ids[index]);
  const bool starts_word = starts_with(piece, kWordStart);
  const std::u32string letters = decode_utf8(piece.substr(starts_word ? kWordStart.size() : 0));
  return letters.size() >= (starts_word ? 2u : 4u) &&
         std::all_of(letters.begin(), letters.end(),
                     [](char32_t c) { return c == '_' || is_letter_like(c); });
}

Ids without_repeats(const Ids& ids, const Tokenizer& tokenizer) {
  Ids kept;
  for (size_t index = 0; index < ids.size(); ++index)
    if (!is_repeat(ids, index, tokenizer)) kept.push_back(ids[index]);
  return kept;
}

}  // namespace

SentenceTranslator::SentenceTranslator(std::vector<const Model*> models,
                                       std::string_view source_vocabulary,
                                       std::string_view target_vocabulary)
    : models_(Ensemble(std::move(models), 1).models),
      source_(std::make_shared<Tokenizer>(source_vocabulary)),
      target_(target_vocabulary.empty() ? source_
                                        : std::make_shared<Tokenizer>(target_vocabulary)) {
  if (source_->size() != arch().vocab_size || target_->size() != arch().vocab_size)
    throw std::invalid_argument("the vocabulary does not fit the architecture");
}

std::vector<std::vector<Translation>> SentenceTranslator::translate(
    const std::vector<std::string>& sentences, const Target& target, const SearchOptions& options,
    const Poll& poll) const {
  std::vector<Sentence> tokenized;
  for (const std::string& text : sentences) tokenized.push_back({text, source_->encode(text)});
  return translate(tokenized, target, options, poll);
}

std::vector<std::vector<Translation>> SentenceTranslator::translate(
    const std::vector<Sentence>& sentences, const Target& target, const SearchOptions& options,
    const Poll& poll) const {
  std::vector<Ids> sources;
  for (const Sentence& sentence : sentences) {
    Ids& source = sources.emplace_back(target.source_prefix);
    source.insert(source.end(), sentence.ids.begin(), sentence.ids.end());
    source.push_back(kEos);
  }
  auto n_bests = search(sources, options, poll);

  std::vector<std::vector<Translation>> translations(sentences.size());
  for (size_t index = 0; index < sentences.size(); ++index)
    for (auto& [ids, score] : n_bests[index])
      translations[index].emplace_back(postprocess(std::move(ids), sentences[index], target),
                                       score);
  return translations;
}

std::vector<std::vector<Hypothesis>> SentenceTranslator::search(const std::vector<Ids>& sources,
                                                                const SearchOptions& options,
                                                                const Poll& poll) const {
  std::vector<size_t> max_lengths;  // A DAG's translation may fill its whole graph.
  for (const Ids& source : sources)
    max_lengths.push_back(std::max(3 * source.size() + 8, arch().upsample * source.size()));
  const auto dag = [&] { return Dag(*models_.front(), options.threads); };
  const Ensemble ensemble(models_, options.batch_size);

  if (options.beam_size > 1) {
    auto n_bests = arch().is_dag()
                       ? joint_viterbi(dag(), sources, max_lengths, options.beam_size, poll)
                       : beam_search(ensemble, sources, max_lengths, options.beam_size, poll);
    for (std::vector<Hypothesis>& n_best : n_bests)
      std::stable_sort(n_best.begin(), n_best.end(), [](const auto& a, const auto& b) {
        return a.second > b.second || (std::isnan(b.second) && !std::isnan(a.second));
      });
    return n_bests;
  }
  std::vector<std::vector<Hypothesis>> n_bests;
  for (Hypothesis& best : arch().is_dag()
                              ? lookahead(dag(), sources, max_lengths, options.scores, poll)
                              : greedy(ensemble, sources, max_lengths, options.scores, poll))
    n_bests.emplace_back().push_back(std::move(best));
  return n_bests;
}

std::string SentenceTranslator::postprocess(Ids ids, const Sentence& source,
                                            const Target& target) const {
  // A DAG's neighbouring vertices do not know each other's choice.
  if (arch().is_dag() && without_repeats(source.ids, *source_) == source.ids)
    ids = without_repeats(ids, *target_);
  std::u32string text = decode_utf8(target_->decode(ids));
  // Byte pieces can spell a newline, or half a character, which decodes as U+FFFD.
  text.erase(std::remove(text.begin(), text.end(), U'\uFFFD'), text.end());
  text = normalize(text);
  remove_repetitions(text, ids, decode_utf8(source.text), target.language);
  return text.empty() ? source.text : encode_utf8(text);
}

}  // namespace halfpint

#include "line_translator.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "../phases.h"
#include "unicode.h"

namespace halfpint {
namespace {

using Sentence = SentenceTranslator::Sentence;

constexpr size_t kMaxLineCharacters = 1'000'000;
constexpr size_t kMaxSentenceTokens = 200;
constexpr size_t kMaxTaskLines = 256;  // A thread takes this many lines at a time.
constexpr std::string_view kByteOrderMark = "\uFEFF", kApostrophe = "’";

std::vector<std::string_view> split_lines(std::string_view text) {
  if (starts_with(text, kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string_view> lines;
  for (size_t start = 0, end = 0; end != text.npos; start = end + 1) {
    end = text.find('\n', start);
    std::string_view& line = lines.emplace_back(text.substr(start, end - start));
    if (ends_with(line, "\r")) line.remove_suffix(1);
    const auto error = [&](const char* problem) {
      return std::invalid_argument("line " + std::to_string(lines.size()) + ": " + problem);
    };
    const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
    if (size_t(std::count_if(line.begin(), line.end(), starts_character)) > kMaxLineCharacters)
      throw error("longer than 1,000,000 characters. Give one sentence a line.");
    if (!is_valid_utf8(line)) throw error("not valid UTF-8. Convert the text first.");
  }
  return lines;
}

// Returns how good a cut before this token is: best at a sentence's end, worst inside a word.
int rank_cut(const Ids& ids, size_t index, const Tokenizer& tokenizer) {
  const auto follows = [&](std::initializer_list<std::string_view> marks) {
    return std::any_of(marks.begin(), marks.end(), [&](std::string_view mark) {
      return ends_with(tokenizer.piece(ids[index - 1]), mark);
    });
  };
  const bool starts_word = starts_with(tokenizer.piece(ids[index]), kWordStart);
  if ((starts_word && follows({".", "!", "?"})) || follows({"。", "！", "？"})) return 3;
  if ((starts_word && follows({",", ";", ":"})) || follows({"，", "；", "、"})) return 2;
  return starts_word;
}

// Appends the sentence, in parts if it is too long. A cut is the best in the middle three fifths.
void append_parts(Sentence sentence, const Tokenizer& tokenizer, std::vector<Sentence>& parts) {
  const Ids& ids = sentence.ids;
  if (ids.size() <= kMaxSentenceTokens) return parts.push_back(std::move(sentence));
  const auto merit = [&](size_t index) {
    return std::pair(rank_cut(ids, index, tokenizer), -std::labs(long(2 * index - ids.size())));
  };
  size_t cut = ids.size() / 2;
  for (size_t index = ids.size() / 5; index < ids.size() - ids.size() / 5; ++index)
    if (merit(index) > merit(cut)) cut = index;
  for (Ids half : {Ids(ids.begin(), ids.begin() + cut), Ids(ids.begin() + cut, ids.end())}) {
    std::string text = encode_utf8(normalize(decode_utf8(tokenizer.decode(half))));
    append_parts({std::move(text), std::move(half)}, tokenizer, parts);
  }
}

// Appends what the model gets of a line. From `***` or `42` it would hallucinate a sentence.
void preprocess(std::string_view line, const Tokenizer& tokenizer, std::vector<Sentence>& parts) {
  const std::u32string characters = decode_utf8(line);
  if (std::none_of(characters.begin(), characters.end(), is_letter)) return;
  std::string text = encode_utf8(normalize(characters));
  if (text.find(kApostrophe) != text.npos && !tokenizer.knows(kApostrophe))
    replace_all(text, kApostrophe, "'");
  Ids ids = tokenizer.encode(text);
  append_parts({std::move(text), std::move(ids)}, tokenizer, parts);
}

// Deletes pieces such as `⟦0⟧`. They stand for spans in Python, and a model can hallucinate one.
std::string without_placeholders(const std::string& translation, const std::string& source) {
  if (translation.find("⟦") == translation.npos || source.find("⟦") != source.npos)
    return translation;
  std::u32string kept;
  const std::u32string text = decode_utf8(translation);
  for (size_t index = 0; index < text.size(); ++index) {
    size_t end = index + 1;
    while (text[index] == U'⟦' && is_word_character(text[end])) ++end;
    if (end == index + 1 || text[end] != U'⟧') {
      kept.push_back(text[index]);
      continue;
    }
    index = end;
    if (std::u32string_view(U".,;:!?").find(text[end + 1]) != text.npos)
      kept.erase(kept.find_last_not_of(' ') + 1);
  }
  kept = normalize(kept);
  return kept.empty() ? source : encode_utf8(kept);
}

}  // namespace

std::string translate_lines(const SentenceTranslator& translator, std::string_view text,
                            const Target& target, const SearchOptions& options) {
  const std::vector<std::string_view> lines = split_lines(text);
  std::vector<std::string> translations(lines.size());
  // A final newline leaves an empty line, which is not worth a thread.
  const size_t count = std::max<size_t>(lines.size() - lines.back().empty(), 1);
  const size_t task_lines = std::min(kMaxTaskLines, (count - 1) / options.threads + 1);
  const size_t tasks = (count - 1) / task_lines + 1;
  SearchOptions task_options = options;
  if (tasks > 1) task_options.threads = 1;

  const Poll poll = [] {};
  run_in_phases(/*phases=*/1, tasks, options.threads, poll, [&](size_t, size_t task) {
    std::vector<Sentence> sentences;
    std::vector<size_t> line_of_sentence;
    for (size_t line = task * task_lines; line < std::min(count, (task + 1) * task_lines); ++line) {
      preprocess(lines[line], translator.source_tokenizer(), sentences);
      if (line_of_sentence.size() == sentences.size()) translations[line] = lines[line];
      line_of_sentence.resize(sentences.size(), line);
    }
    const auto n_bests = translator.translate(sentences, target, task_options, poll);
    for (size_t index = 0; index < sentences.size(); ++index) {
      std::string& translation = translations[line_of_sentence[index]];
      if (!translation.empty()) translation += ' ';
      translation += without_placeholders(n_bests[index].at(0).first, sentences[index].text);
    }
  });

  std::string joined;
  for (const std::string& translation : translations) joined.append(translation) += '\n';
  joined.pop_back();
  return joined;
}

}  // namespace halfpint

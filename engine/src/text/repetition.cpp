#include "repetition.h"

#include <algorithm>
#include <optional>

#include "unicode.h"

namespace halfpint {
namespace {

using Text = std::u32string_view;

constexpr size_t kMaxShortWords = 2, kMaxShortCharacters = 39;
constexpr size_t kMinPhrase = 4, kMaxPhrase = 81, kMinSyllable = 2, kMaxSyllable = 12;
constexpr size_t kMinStemLetters = 4, kMaxEndingLetters = 2;
// These languages double words on purpose, as in Turkish `güle güle` and French `nous nous`.
constexpr std::string_view kReduplicating =
    " az bn fr hi id ko ms sw ta tl tr ur vi"
    " aze azj ben fra hin ind kor msa zsm swa swh tam tgl tur urd vie ";

struct Span {
  size_t start, end;
};

bool contains(Text set, char32_t character) { return set.find(character) != Text::npos; }

bool is_word_boundary(Text text, size_t at) {
  return (at > 0 && is_word_character(text[at - 1])) !=
         (at < text.size() && is_word_character(text[at]));
}

// Returns whether the character is of a script that puts no spaces between words.
bool is_unspaced(char32_t c) {
  return (0xE00 <= c && c <= 0x109F) || (0x1780 <= c && c <= 0x17FF) ||
         (0x3040 <= c && c <= 0x30FF) || (0x3400 <= c && c <= 0x9FFF) ||
         (0x20000 <= c && c <= 0x3FFFF);
}

// Returns where the copies that directly follow `unit` end, if there are at least `min_copies`.
std::optional<size_t> end_of_copies(Text text, Span unit, size_t min_copies, bool as_whole_words) {
  const Text original = text.substr(unit.start, unit.end - unit.start);
  size_t end = unit.end, copies = 0;
  for (;; ++copies) {
    size_t start = end;
    while (start < text.size() && (text[start] == ' ' || text[start] == ',' || text[start] == '-'))
      ++start;
    if (start == text.size() || text[start] != original[0]) break;  // Most stop here, and cheaply.
    if (text.substr(start, original.size()) != original) break;
    if (as_whole_words && (start == end || !is_word_boundary(text, start + original.size()))) break;
    end = start + original.size();
  }
  return copies >= min_copies ? std::optional(end) : std::nullopt;
}

// Returns the copies of a phrase that occurs three times from `start` on, or of a short word or
// syllable that occurs four times: `die, die die` is German.
std::optional<Span> find_copies(Text text, size_t start) {
  if (!is_letter_like(text[start])) return std::nullopt;
  const size_t phrase_limit = is_word_boundary(text, start) ? kMaxPhrase : 0;
  for (size_t end = start + 2; end <= std::min(text.size(), start + phrase_limit); ++end) {
    if (is_digit(text[end - 1]) || contains(U"<>{}%⟦", text[end - 1])) break;
    if (end - start < kMinPhrase) continue;
    if (const auto last = end_of_copies(text, {start, end}, 2, true)) return Span{end, *last};
  }
  for (size_t end = start + kMinSyllable; end <= std::min(text.size(), start + kMaxSyllable);
       ++end) {
    if (!is_letter_like(text[end - 1])) break;
    if (const auto last = end_of_copies(text, {start, end}, 3, false)) return Span{end, *last};
  }
  return std::nullopt;
}

// Shortens runs of three equal letters to two. Those of `VIII` or `www` excuse no loop.
std::u32string without_short_runs(Text text) {
  std::u32string kept;
  for (size_t start = 0, end; start < text.size(); start = end) {
    end = std::min(text.find_first_not_of(text[start], start), text.size());
    kept.append(end - start == 3 && text[start] < 0x80 ? 2 : end - start, text[start]);
  }
  return kept;
}

bool repeats_itself(Text source) {
  const std::u32string text = without_short_runs(lowercase(source));
  for (size_t start = 0; start < text.size(); ++start) {
    if (!is_letter_like(text[start])) continue;
    for (size_t end = start + 1; end <= std::min(text.size(), start + kMaxPhrase); ++end)
      if (end_of_copies(text, {start, end}, 2, false)) return true;
  }
  return false;
}

std::u32string without_copies(Text text) {
  std::u32string kept;
  for (size_t start = 0; start < text.size();) {
    const Span copies = find_copies(text, start).value_or(Span{start + 1, start + 1});
    kept += text.substr(start, copies.start - start);
    start = copies.end;
  }
  return kept;
}

// Returns the words that are long enough to have a stem, and have only letters.
std::vector<Span> find_words(Text text) {
  const auto joins = [](char32_t c) { return c == '-' || is_word_character(c); };
  const auto is_spaced_letter = [](char32_t c) { return is_letter_like(c) && !is_unspaced(c); };
  std::vector<Span> words;
  for (size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && joins(text[end])) ++end;
    if (end - start >= kMinStemLetters &&
        std::all_of(text.begin() + start, text.begin() + end, is_spaced_letter))
      words.push_back({start, end});
  }
  return words;
}

// Returns the range from the end of the first repeated word to the end of its last repeat.
std::optional<Span> find_repeated_stem(Text cased) {
  const std::u32string text = lowercase(cased);
  const std::vector<Span> words = find_words(text);
  for (auto word = words.begin(); word != words.end(); ++word) {
    const size_t length = word->end - word->start;
    std::vector<Span> repeats;
    std::copy_if(word + 1, words.end(), std::back_inserter(repeats), [&](Span later) {
      return later.end - later.start <= length + kMaxEndingLetters &&
             text.compare(later.start, length, text, word->start, length) == 0;
    });
    // A single repeat must be adjacent, because `nach und nach` is an idiom.
    if (repeats.size() > 1 || (repeats.size() == 1 && repeats[0].start == word->end + 1))
      return Span{word->end, repeats.back().end};
  }
  return std::nullopt;
}

// Returns whether an n-gram starts a third time in a row. It spares the slow test on text.
bool has_repeated_tokens(const Ids& ids) {
  for (size_t index = 1; index < ids.size(); ++index)
    for (size_t start = index; start-- > 0;) {
      if (ids[start] != ids[index]) continue;
      if (2 * index - start < ids.size() && std::equal(&ids[start], &ids[index + 1], &ids[index]))
        return true;
      break;
    }
  return false;
}

bool reduplicates(std::string_view language) {
  const std::u32string code =
      lowercase(decode_utf8(language.substr(0, language.find_first_of("-_"))));
  return kReduplicating.find(" " + encode_utf8(code) + " ") != std::string_view::npos;
}

}  // namespace

void remove_repetitions(std::u32string& hypothesis, const Ids& ids, Text source,
                        std::string_view language) {
  const bool is_very_short = source.size() <= kMaxShortCharacters &&
                             size_t(std::count(source.begin(), source.end(), ' ')) < kMaxShortWords;
  if (!is_very_short && !has_repeated_tokens(ids)) return;
  if (auto kept = without_copies(hypothesis); kept != hypothesis && !repeats_itself(source))
    hypothesis = std::move(kept);
  if (!is_very_short || reduplicates(language) || find_repeated_stem(source)) return;
  while (const auto excess = find_repeated_stem(hypothesis))
    hypothesis.erase(excess->start, excess->end - excess->start);
}

}  // namespace halfpint

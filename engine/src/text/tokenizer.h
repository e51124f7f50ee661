// Converts between text and token ids, with SentencePiece.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "halfpint/matrix.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace halfpint {

class Tokenizer {
 public:
  // Throws `std::invalid_argument` unless this is a sound SentencePiece model.
  explicit Tokenizer(std::string_view serialized);
  ~Tokenizer();

  size_t size() const;
  const std::string& piece(int32_t id) const;
  int32_t id_of(std::string_view piece) const;  // kUnknown if there is no such piece.

  Ids encode(std::string_view text) const;  // Without EOS.
  // Byte pieces can spell anything, so the text may have to be normalized, or be invalid UTF-8.
  std::string decode(const Ids& ids) const;
  // Returns whether the text needs neither <unk> nor byte pieces.
  bool knows(std::string_view text) const;

 private:
  std::unique_ptr<sentencepiece::SentencePieceProcessor> processor_;
};

constexpr std::string_view kWordStart = "▁";  // SentencePiece writes it for a space.

inline bool starts_with(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

inline bool ends_with(std::string_view text, std::string_view suffix) {
  return text.size() >= suffix.size() && text.substr(text.size() - suffix.size()) == suffix;
}

inline void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string replaced;
  size_t done = 0;
  for (size_t found; (found = text.find(from, done)) != text.npos; done = found + from.size())
    replaced.append(text, done, found - done).append(to);
  if (done) text = replaced.append(text, done);
}

}  // namespace halfpint

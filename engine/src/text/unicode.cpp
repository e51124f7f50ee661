#include "unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace halfpint {
namespace {

constexpr char32_t kFirstCombiningMark = 0x300, kByteOrderMark = 0xFEFF;
// NFC takes quadratic time in a run of combining marks, so a run this long is normalized in parts.
constexpr size_t kMaxMarks = 256;

bool is_in(char32_t character, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(utf8proc_int32_t(character));
  return first <= category && category <= last;
}

bool is_space_or_control(char32_t character) {
  if (character < 0x80) return character <= ' ' || character == 0x7F;
  return character == kByteOrderMark ||
         is_in(character, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_CC);
}

// Calls `use` with each valid code point, and returns whether no byte was invalid.
template <class Use>
bool for_each_character(std::string_view text, Use use) {
  const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  bool is_valid = true;
  for (size_t i = 0; i < text.size();) {
    utf8proc_int32_t character = bytes[i];
    const auto length =
        character < 0x80 ? 1 : utf8proc_iterate(bytes + i, text.size() - i, &character);
    if (length > 0) use(char32_t(character));
    is_valid &= length > 0;
    i += length > 0 ? length : 1;
  }
  return is_valid;
}

std::u32string to_nfc(std::u32string_view text) {
  constexpr size_t kMaxDecomposition = 4;  // Code points, for one character.
  constexpr auto kNfc = utf8proc_option_t(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
  const std::string utf8 = encode_utf8(text);
  std::vector<utf8proc_int32_t> buffer(kMaxDecomposition * text.size());
  auto count = utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(utf8.data()),
                                  utf8.size(), buffer.data(), buffer.size(), kNfc);
  if (count < 0 || size_t(count) > buffer.size()) throw std::runtime_error("NFC failed.");
  count = utf8proc_normalize_utf32(buffer.data(), count, kNfc);
  return {buffer.begin(), buffer.begin() + count};
}

}  // namespace

std::u32string decode_utf8(std::string_view text) {
  std::u32string characters;
  characters.reserve(text.size());
  for_each_character(text, [&](char32_t character) { characters.push_back(character); });
  return characters;
}

bool is_valid_utf8(std::string_view text) {
  return for_each_character(text, [](char32_t) {});
}

std::string encode_utf8(std::u32string_view text) {
  std::string utf8(4 * text.size(), '\0');
  auto* const first = reinterpret_cast<utf8proc_uint8_t*>(utf8.data());
  auto* next = first;
  for (const char32_t character : text)
    next += utf8proc_encode_char(utf8proc_int32_t(character), next);
  return utf8.substr(0, next - first);
}

std::u32string normalize(std::u32string_view text) {
  std::u32string spaced;
  spaced.reserve(text.size());
  for (const char32_t character : text) {
    if (!is_space_or_control(character))
      spaced.push_back(character);
    else if (!spaced.empty() && spaced.back() != ' ')
      spaced.push_back(' ');
  }
  if (!spaced.empty() && spaced.back() == ' ') spaced.pop_back();
  if (std::all_of(spaced.begin(), spaced.end(), [](char32_t c) { return c < kFirstCombiningMark; }))
    return spaced;

  std::u32string composed;
  for (size_t first = 0, end = 1, marks = 0; end <= spaced.size(); ++end) {
    marks = is_in(spaced[end - 1], UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) ? marks + 1 : 0;
    if (marks < kMaxMarks && end < spaced.size()) continue;
    composed += to_nfc(std::u32string_view(spaced).substr(first, end - first));
    first = end, marks = 0;
  }
  return composed;
}

bool is_letter(char32_t character) {
  return is_in(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

bool is_digit(char32_t character) {
  return is_in(character, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_ND);
}

bool is_letter_like(char32_t character) {
  return is_letter(character) || is_in(character, UTF8PROC_CATEGORY_NL, UTF8PROC_CATEGORY_NO);
}

bool is_word_character(char32_t character) {
  return character == '_' || is_letter_like(character) || is_digit(character);
}

std::u32string lowercase(std::u32string_view text) {
  std::u32string lower(text);
  for (char32_t& character : lower) character = utf8proc_tolower(utf8proc_int32_t(character));
  return lower;
}

}  // namespace halfpint

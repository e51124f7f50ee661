// Classifies characters and normalizes text, on utf8proc. It mirrors `text/normalize.py`.
#pragma once

#include <string>
#include <string_view>

namespace halfpint {

// Returns the code points, without any bytes that are not valid UTF-8.
std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view text);
bool is_valid_utf8(std::string_view text);

// Returns the text in NFC, on one line, with single spaces.
std::u32string normalize(std::u32string_view text);

// These are Python's `isalpha`, and its regular expressions' `\d`, `\w` and `[^\W\d_]`.
bool is_letter(char32_t character);
bool is_digit(char32_t character);
bool is_word_character(char32_t character);
bool is_letter_like(char32_t character);

std::u32string lowercase(std::u32string_view text);

}  // namespace halfpint

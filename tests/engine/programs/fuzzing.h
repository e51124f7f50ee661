// Holds what the two fuzzers share: the promises of halfpint.h, as checks that abort.
#pragma once

#include <halfpint.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>

inline void require(bool promise) {
  if (!promise) std::abort();
}

// A call must give either an error or a translation, which has as many lines as its source.
inline void check_translation(halfpint_model* model, const std::string& text, const char* to) {
  const auto newlines = [](const std::string& lines) {
    return std::count(lines.begin(), lines.end(), '\n');
  };
  char* error = nullptr;
  char* const translation = halfpint_translate_to(model, text.c_str(), to, &error);
  require(!translation != !error);
  require(!translation || newlines(translation) == newlines(text.c_str()));
  halfpint_free(translation);
  halfpint_free(error);
}

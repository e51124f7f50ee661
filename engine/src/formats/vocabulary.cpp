#include "vocabulary.h"

#include <stdexcept>

#include "../kernels/vectors.h"

namespace halfpint {

// Several parts are stored as an uncompressed zip file, in which each follows its local header.
VocabularyParts split_vocabulary(std::string_view serialized) {
  constexpr size_t kHeaderBytes = 30, kMethod = 8, kSize = 18, kNameSize = 26, kExtraSize = 28;
  if (serialized.substr(0, 2) != "PK") return {serialized, {}, {}};

  const auto take = [&](size_t count) {
    if (count > serialized.size()) throw std::invalid_argument("its vocabulary is unreadable");
    const std::string_view taken = serialized.substr(0, count);
    serialized.remove_prefix(count);
    return taken;
  };
  VocabularyParts parts;
  while (serialized.substr(0, 4) == "PK\3\4") {
    const char* const header = take(kHeaderBytes).data();
    if (load<uint16_t>(header + kMethod))
      throw std::invalid_argument("its vocabulary is compressed");
    const std::string_view name = take(load<uint16_t>(header + kNameSize));
    take(load<uint16_t>(header + kExtraSize));
    const std::string_view content = take(load<uint32_t>(header + kSize));
    if (name == "source.spm") parts.source = content;
    if (name == "target.spm") parts.target = content;
    if (name == "tag") parts.tag = content;
  }
  return parts;
}

}  // namespace halfpint

// Computes SHA-256, as FIPS 180-4 defines it. It detects damage, and guards no secret.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace halfpint {

class Sha256 {
 public:
  Sha256();
  void update(std::string_view bytes);
  std::string hex_digest();  // This ends the computation.

 private:
  void compress(const char* block);

  std::array<uint32_t, 8> state_;
  std::string pending_;  // Less than a block.
  uint64_t length_ = 0;
};

}  // namespace halfpint

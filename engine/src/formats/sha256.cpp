#include "sha256.h"

#include <cmath>

#include "../kernels/vectors.h"

namespace halfpint {
namespace {

constexpr size_t kBlockBytes = 64, kRounds = 64;

// Returns the first 32 bits of the fractions of the first primes' roots: the standard's constants.
template <size_t kCount>
std::array<uint32_t, kCount> fractions_of_roots(double (*root)(double)) {
  std::array<uint32_t, kCount> fractions;
  for (size_t count = 0, number = 2; count < kCount; ++number) {
    size_t divisor = 2;
    while (number % divisor) ++divisor;
    if (divisor == number) fractions[count++] = uint32_t(uint64_t(root(double(number)) * 0x1p32));
  }
  return fractions;
}

uint32_t rotate(uint32_t x, int bits) { return x >> bits | x << (32 - bits); }

}  // namespace

Sha256::Sha256() : state_(fractions_of_roots<8>(std::sqrt)) {}

void Sha256::compress(const char* block) {
  static const auto kConstants = fractions_of_roots<kRounds>(std::cbrt);
  uint32_t w[kRounds];
  auto [a, b, c, d, e, f, g, h] = state_;
#pragma GCC unroll 64
  for (size_t t = 0; t < kRounds; ++t) {
    w[t] = t < 16 ? __builtin_bswap32(load<uint32_t>(block + 4 * t))
                  : w[t - 16] + (rotate(w[t - 15], 7) ^ rotate(w[t - 15], 18) ^ w[t - 15] >> 3) +
                        w[t - 7] + (rotate(w[t - 2], 17) ^ rotate(w[t - 2], 19) ^ w[t - 2] >> 10);
    const uint32_t t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + (g ^ (e & (f ^ g))) +
                        kConstants[t] + w[t];
    const uint32_t t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + (b ^ ((a ^ b) & (b ^ c)));
    h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
  }
  size_t index = 0;
  for (const uint32_t word : {a, b, c, d, e, f, g, h}) state_[index++] += word;
}

void Sha256::update(std::string_view bytes) {
  length_ += bytes.size();
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, kBlockBytes - pending_.size());
    bytes.remove_prefix(part.size());
    if (part.size() == kBlockBytes) {
      compress(part.data());
    } else if (pending_.append(part).size() == kBlockBytes) {
      compress(pending_.data());
      pending_.clear();
    }
  }
}

std::string Sha256::hex_digest() {
  std::string padding(1 + (2 * kBlockBytes - 9 - pending_.size()) % kBlockBytes + 8, '\0');
  padding.front() = '\x80';
  store(__builtin_bswap64(8 * length_), &padding[padding.size() - 8]);
  update(padding);

  std::string hex;
  for (const uint32_t word : state_)
    for (int shift = 28; shift >= 0; shift -= 4) hex += "0123456789abcdef"[word >> shift & 15];
  return hex;
}

}  // namespace halfpint

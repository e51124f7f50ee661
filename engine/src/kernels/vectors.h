// Wraps the compiler's vector extension, which compiles to each source's instruction set.
#pragma once

#include <cstdint>
#include <cstring>

namespace halfpint {
namespace {  // Internal linkage gives each kernel a copy compiled for its instruction set.

template <class Scalar, size_t kBytes>
struct VectorOf {
  typedef Scalar Type __attribute__((vector_size(kBytes)));
};

template <class Scalar, size_t kBytes>
using Vector = typename VectorOf<Scalar, kBytes>::Type;

template <class To>
inline To load(const void* address) {
  To value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class From>
inline void store(From value, void* address) {
  std::memcpy(address, &value, sizeof value);
}

// Returns a vector with `value` in every lane. Subtracting zero changes no float, unlike adding it.
template <class Floats>
inline Floats broadcast(float value) {
  return value - Floats{};
}

// Adding this leaves the nearest integer, ties to even, in a float's lowest bits.
constexpr float kRoundingBias = 1.5f * (1 << 23);

// Returns the bits of the nearest bf16 value, ties to even, in the upper half.
inline uint32_t nearest_bf16(const float* x) {
  const uint32_t bits = load<uint32_t>(x);
  return (bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000;
}

}  // namespace
}  // namespace halfpint

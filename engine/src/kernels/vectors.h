// The compiler's own vectors, which become the instructions of whatever a source is built for.
#pragma once

#include <cstring>

namespace halfpint {
namespace {  // Internal linkage: each kernel has its own copy, built for its own instructions.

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

}  // namespace
}  // namespace halfpint

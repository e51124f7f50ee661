// Wraps the compiler's vector extension, which compiles to each source's instruction set.
#pragma once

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

}  // namespace
}  // namespace halfpint

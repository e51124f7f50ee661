// Provides buffers that are aligned to a cache line.
#pragma once

#include <algorithm>
#include <new>
#include <vector>

#include "halfpint/kernel.h"

namespace halfpint {

constexpr size_t round_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

template <class T>
struct CacheAligned {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{64};

  CacheAligned() = default;
  template <class Other>
  CacheAligned(const CacheAligned<Other>&) {}

  T* allocate(size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), kAlignment));
  }
  void deallocate(T* memory, size_t) { ::operator delete(memory, kAlignment); }
  template <class Other>
  void construct(Other* address) {  // Default-initializes, so that resize() writes no zeros.
    new (address) Other;
  }
  bool operator==(const CacheAligned&) const { return true; }
  bool operator!=(const CacheAligned&) const { return false; }
};

template <class T>
using Buffer = std::vector<T, CacheAligned<T>>;

// Makes `buffer` hold at least `size` elements. If it has to grow, its contents are lost.
template <class T>
void grow(Buffer<T>& buffer, size_t size) {
  if (buffer.size() >= size) return;
  buffer.clear();
  buffer.resize(size);
}

// Holds one row of floats per token, padded so that a GEMM can write whole tiles. The padding of a
// GEMM's input must be zero, as that of its output is.
class Activations {
 public:
  // Leaves the values undefined, and never frees memory.
  void resize(size_t count, size_t width) {
    count_ = count;
    width_ = width;
    grow(values_, count * stride());
  }
  void resize_zeroed(size_t count, size_t width) {
    resize(count, width);
    std::fill_n(values_.data(), count * stride(), 0.0f);
  }

  size_t count() const { return count_; }
  size_t width() const { return width_; }
  size_t stride() const { return round_up(width_, kOutputMultiple); }
  float* operator[](size_t row) { return values_.data() + row * stride(); }
  const float* operator[](size_t row) const { return values_.data() + row * stride(); }

 private:
  Buffer<float> values_;
  size_t count_ = 0, width_ = 0;
};

}  // namespace halfpint

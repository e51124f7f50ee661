// Memory that starts on a cache line.
#pragma once

#include <new>
#include <vector>

#include "kernel.h"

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
  bool operator==(const CacheAligned&) const { return true; }
  bool operator!=(const CacheAligned&) const { return false; }
};

template <class T>
using Buffer = std::vector<T, CacheAligned<T>>;

// One row of floats for each token, padded so that a product can write whole tiles.
class Rows {
 public:
  // Keeps the existing rows if the width stays, and never gives memory back.
  void resize(size_t count, size_t width) {
    count_ = count;
    width_ = width;
    if (values_.size() < count * stride()) values_.resize(count * stride());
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

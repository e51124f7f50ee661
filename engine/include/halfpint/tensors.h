// Holds views of a model's tensors by name, whether a file or NumPy owns their memory.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace halfpint {

using Shape = std::vector<size_t>;

struct Tensor {
  std::variant<const float*, const int8_t*, const uint8_t*, const uint16_t*, const uint32_t*> data;
  Shape shape;
};

class Tensors {
 public:
  void add(std::string name, Tensor tensor) { by_name_[std::move(name)] = std::move(tensor); }

  template <class Scalar>
  bool has(const std::string& name) const {
    const auto found = by_name_.find(name);
    return found != by_name_.end() && std::holds_alternative<const Scalar*>(found->second.data);
  }

  // Returns a copy of a tensor's values. Throws unless it has this type and shape.
  template <class Scalar>
  std::vector<Scalar> read(const std::string& name, const Shape& shape) const {
    if (!has<Scalar>(name) || by_name_.at(name).shape != shape)
      throw std::invalid_argument("tensor " + name + " is missing, or has the wrong type or shape");
    size_t count = 1;
    for (const size_t size : shape) count *= size;
    const Scalar* const first = std::get<const Scalar*>(by_name_.at(name).data);
    return {first, first + count};
  }

  // Returns a copy of a vector of any length.
  template <class Scalar>
  std::vector<Scalar> read(const std::string& name) const {
    Shape shape = has<Scalar>(name) ? by_name_.at(name).shape : Shape{};
    shape.resize(1);
    return read<Scalar>(name, shape);
  }

 private:
  std::map<std::string, Tensor> by_name_;
};

}  // namespace halfpint

// Reads a model's container: a safetensors file with a checksummed JSON header.
// `formats/tensor_file.py` writes it.
#pragma once

#include <deque>
#include <nlohmann/json.hpp>
#include <string_view>

#include "halfpint/tensors.h"

namespace halfpint {

// Says why a file that is not damaged cannot be used. The message goes after the file's name.
struct UnsupportedFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class TensorFile {
 public:
  // `bytes` must outlive it. Throws `UnsupportedFile`, or for damage any other exception.
  explicit TensorFile(std::string_view bytes);

  nlohmann::json header;
  Tensors tensors;

 private:
  template <class Scalar>
  void add_tensor(const std::string& name, const Shape& shape, std::string_view bytes);

  std::deque<std::vector<uint32_t>> aligned_copies_;
};

// Returns the size of the file's table of tensors, given the file's first eight bytes or more.
// Throws unless a file of `file_size` bytes can start like that.
size_t table_size(std::string_view start, uint64_t file_size);

// Returns a JSON value as a size. Throws unless it is a whole number up to `limit`.
size_t to_size(const nlohmann::json& value, size_t limit = SIZE_MAX);

}  // namespace halfpint

#include "tensor_file.h"

#include "../kernels/vectors.h"
#include "sha256.h"

namespace halfpint {
namespace {

using nlohmann::json;

constexpr size_t kNewestVersion = 5;
constexpr size_t kSizeBytes = 8, kMaxTableBytes = 4 << 20;
constexpr int kMaxDepth = 8;

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr bool kVerifiesChecksum = false;  // No mutation would get past it.
#else
constexpr bool kVerifiesChecksum = true;
#endif

// Copying or printing a value recurses, so deep nesting could overflow the stack.
void require_shallow(const json& value, int depth = 0) {
  if (depth > kMaxDepth) throw std::invalid_argument("its header is unreadable");
  if (value.is_structured())
    for (const json& member : value) require_shallow(member, depth + 1);
}

json parse(std::string_view text) {
  json value = json::parse(text);
  require_shallow(value);
  return value;
}

// Returns the text that Python's `sorted_json` does.
std::string canonical(const json& value) { return value.dump(-1, ' ', /*ensure_ascii=*/true); }

json parse_header(const json& metadata) {
  if (!metadata.contains("halfpint"))
    throw UnsupportedFile(
        "is a safetensors file, but not a halfpint model. Convert a published model with "
        "`halfpint import`.");
  json header = parse(metadata.at("halfpint").get<std::string>());
  if (const size_t version = to_size(header.at("format_version")); version > kNewestVersion)
    throw UnsupportedFile("has format version " + std::to_string(version) +
                          ", and this halfpint reads up to " + std::to_string(kNewestVersion) +
                          ". Upgrade halfpint.");
  return header;
}

}  // namespace

size_t to_size(const json& value, size_t limit) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > limit)
    throw std::invalid_argument("a size in its header is impossible");
  return value.get<size_t>();
}

size_t table_size(std::string_view start, uint64_t file_size) {
  const uint64_t size = start.size() < kSizeBytes ? 0 : load<uint64_t>(start.data());
  if (!size || size > kMaxTableBytes || kSizeBytes + size > file_size)
    throw UnsupportedFile(
        "is cut short, damaged, or not a halfpint model file. Use a whole copy of a model that "
        "halfpint wrote, such as model.int8.safetensors.");
  return size_t(size);
}

TensorFile::TensorFile(std::string_view bytes) {
  const size_t table_bytes = table_size(bytes, bytes.size());
  json table = parse(bytes.substr(kSizeBytes, table_bytes));
  const std::string_view data = bytes.substr(kSizeBytes + table_bytes);
  header = parse_header(table.value("__metadata__", json::object()));
  table.erase("__metadata__");

  const json checksum = header.at("sha256");
  header.erase("sha256");
  Sha256 digest;
  digest.update(canonical(header));
  size_t unclaimed = data.size();
  for (const auto& [name, entry] : table.items()) {  // They are in the order of their names.
    const json& offsets = entry.at("data_offsets");
    const size_t end = to_size(offsets.at(1)), start = to_size(offsets.at(0), end);
    if (end > data.size() || end - start > unclaimed)
      throw std::invalid_argument("it is cut short");
    unclaimed -= end - start;
    const std::string_view content = data.substr(start, end - start);
    Shape shape;
    for (const json& size : entry.at("shape")) shape.push_back(to_size(size));

    const auto add_as = [&, &name = name](auto scalar, const char* numpy_name) {
      add_tensor<decltype(scalar)>(name, shape, content);
      digest.update(canonical(json::array({name, numpy_name, shape})));
      if (kVerifiesChecksum) digest.update(content);
      return true;
    };
    const json& type = entry.at("dtype");
    const bool is_known = type == "F32"   ? add_as(float{}, "float32")
                          : type == "I8"  ? add_as(int8_t{}, "int8")
                          : type == "U8"  ? add_as(uint8_t{}, "uint8")
                          : type == "U16" ? add_as(uint16_t{}, "uint16")
                                          : type == "U32" && add_as(uint32_t{}, "uint32");
    if (!is_known) throw std::invalid_argument("a tensor has an unknown type");
  }
  if (unclaimed) throw std::invalid_argument("it goes on after its last tensor");
  if (checksum != digest.hex_digest() && kVerifiesChecksum)
    throw std::invalid_argument("its checksum does not match");
}

template <class Scalar>
void TensorFile::add_tensor(const std::string& name, const Shape& shape, std::string_view bytes) {
  size_t expected = sizeof(Scalar);
  bool overflows = false;
  for (const size_t size : shape) overflows |= __builtin_mul_overflow(expected, size, &expected);
  if (overflows || expected != bytes.size())
    throw std::invalid_argument("a tensor's shape does not fit its size");

  const void* values = bytes.data();
  if (reinterpret_cast<uintptr_t>(values) % alignof(Scalar))
    values = std::memcpy(aligned_copies_.emplace_back(bytes.size() / 4 + 1).data(), values,
                         bytes.size());
  tensors.add(name, {static_cast<const Scalar*>(values), shape});
}

}  // namespace halfpint

// Runs the engine without Python, so that an emulator can test a build for another CPU.
//
// Usage: driver FOLDER DTYPE VOCAB WIDTH HEADS FEED_FORWARD LAYERS DECODER
// FOLDER has one file of raw values per tensor. Stdin has one sentence of ids per line. For each
// kernel, the driver prints one line: the kernel's name, then the token log-probabilities of each
// sentence, with itself as the source.
#include <cstdio>
#include <deque>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

#include "halfpint/dispatch.h"
#include "halfpint/search.h"

using namespace halfpint;

class TensorFolder : public TensorSource {
 public:
  explicit TensorFolder(std::string path) : path_(std::move(path)) {}

  MatrixView matrix(const std::string& name, size_t outputs, size_t inputs) const override {
    return {nullptr, reinterpret_cast<const int8_t*>(read(name)), outputs, inputs};
  }
  const float* vector(const std::string& name, size_t) const override {
    return reinterpret_cast<const float*>(read(name));
  }

 private:
  const char* read(const std::string& name) const {
    std::ifstream file(path_ + "/" + name, std::ios::binary);
    return files_.emplace_back(std::istreambuf_iterator(file), std::istreambuf_iterator<char>())
        .data();
  }

  std::string path_;
  mutable std::deque<std::vector<char>> files_;
};

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const auto size = [&](size_t index) -> size_t { return std::stoul(arguments.at(index)); };
  const Architecture architecture{
      size(3), size(4), size(5), size(6), size(7), size(7), arguments.at(8) == "ssru", false};
  const Dtype dtype = arguments[2] == "int8"   ? Dtype::int8
                      : arguments[2] == "bf16" ? Dtype::bf16
                                               : Dtype::fp32;

  std::vector<Ids> sentences;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream ids(line);
    sentences.emplace_back(std::istream_iterator<int32_t>(ids), std::istream_iterator<int32_t>());
  }
  for (const Kernel& kernel : supported_kernels()) {
    const Model model(architecture, {dtype, kernel}, TensorFolder(arguments[1]), std::nullopt);
    std::printf("%s", kernel.name);
    for (const auto& log_probs : log_probabilities(model, sentences, sentences, [] {}))
      for (const float value : log_probs) std::printf(" %.9g", value);
    std::printf("\n");
  }
}

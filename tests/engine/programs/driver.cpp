// Runs the engine without Python, so that an emulator can test a build for another CPU.
//
// Usage: driver MODEL DTYPE
// Stdin has one sentence of ids per line. For each kernel, the driver prints one line: the kernel's
// name, then the token log-probabilities of each sentence, with itself as the source.
#include <cstdio>
#include <iostream>
#include <iterator>
#include <sstream>

#include "formats/model_file.h"
#include "halfpint/dispatch.h"

using namespace halfpint;

int main(int, char** argv) {
  std::vector<Ids> sentences;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream ids(line);
    sentences.emplace_back(std::istream_iterator<int32_t>(ids), std::istream_iterator<int32_t>());
  }
  for (const Kernel& kernel : supported_kernels()) {
    const auto loaded = LoadedModel::from_path(argv[1], {parse_dtype(argv[2]), kernel});
    const Ensemble ensemble({&loaded->model()}, sentences.size());
    std::printf("%s", kernel.name);
    for (const auto& log_probs : log_probabilities(ensemble, sentences, sentences, [] {}))
      for (const float value : log_probs) std::printf(" %.9g", value);
    std::printf("\n");
  }
}

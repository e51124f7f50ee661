// Fuzzes the text. The first byte chooses a model and its options.
#include <vector>

#include "fuzzing.h"

static std::vector<halfpint_model*> open_models() {
  std::vector<halfpint_model*> models;
  for (const std::string name :
       {"1/model.int8", "2/model.int8", "3/model.int4", "4/model.fp32", "5/model.int8"})
    for (const int beam : {1, 3}) {
      halfpint_options options = {};
      options.beam = beam, options.batch_size = 2;
      const std::string path = FIXTURES "/format-" + name + ".safetensors";
      models.push_back(halfpint_open(path.c_str(), &options, nullptr));
      require(models.back());
    }
  return models;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static const auto& models = *new std::vector(open_models());
  if (size) check_translation(models[bytes[0] % models.size()], {bytes + 1, bytes + size}, nullptr);
  return 0;
}

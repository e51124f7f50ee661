// Fuzzes the loader, whose checksum this build skips, and translates with whatever it accepts.
#include "fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  if (!size) return 0;
  const char* const dtypes[] = {"int8", "auto", "bf16", "int8"};
  const uint8_t choice = bytes[size - 1];  // It is the last byte of some tensor.
  halfpint_options options = {};
  options.dtype = dtypes[choice % 4];
  options.beam = 1 + choice / 4 % 2;
  options.kernel = choice / 8 % 4 ? nullptr : "portable";

  char* error = nullptr;
  halfpint_model* const model = halfpint_open_memory(bytes, size, &options, &error);
  require(!model != !error);
  if (model) check_translation(model, "A ｄog’s é.", choice / 32 % 2 ? "de" : nullptr);
  halfpint_close(model);
  halfpint_free(error);
  return 0;
}

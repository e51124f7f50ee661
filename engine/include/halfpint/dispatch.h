#pragma once

#include <vector>

#include "halfpint/kernel.h"

namespace halfpint {

// Returns the kernels that this CPU can run, fastest first.
std::vector<Kernel> supported_kernels();

}  // namespace halfpint

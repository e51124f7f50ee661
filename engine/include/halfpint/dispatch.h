#pragma once

#include <string>
#include <vector>

#include "halfpint/kernel.h"

namespace halfpint {

// Returns the kernels that this CPU can run, fastest first.
std::vector<Kernel> supported_kernels();

// Returns the supported kernel of this name, or the fastest if the name is empty.
Kernel find_kernel(const std::string& name);

}  // namespace halfpint

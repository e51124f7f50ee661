#pragma once

#include <vector>

#include "halfpint/kernel.h"

namespace halfpint {

// The kernels that this CPU can run, best first.
std::vector<Kernel> supported_kernels();

}  // namespace halfpint

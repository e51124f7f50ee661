#pragma once

#include <vector>

#include "kernel.h"

namespace halfpint {

// The kernels that this CPU can run, best first.
std::vector<Kernel> supported_kernels();

}  // namespace halfpint

#pragma once

#include <vector>

#include "kernel.h"

namespace halfpint::training {

// Returns the training kernels that this CPU can run, fastest first. There may be none.
std::vector<const Kernel*> supported_kernels();

}  // namespace halfpint::training

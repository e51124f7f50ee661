# Builds the static library libhalfpint_training, for x86 only. Other CPUs train with PyTorch.
add_library(halfpint_training STATIC
  backpropagation.cpp batch.cpp dag_network.cpp dispatch.cpp lattice.cpp layers.cpp linear.cpp
  network.cpp optimizer.cpp thread_pool.cpp weights.cpp)
target_include_directories(halfpint_training PUBLIC .. ../include)
target_compile_features(halfpint_training PUBLIC cxx_std_17)
target_compile_definitions(halfpint_training PUBLIC HALFPINT_TRAINING)
# Unlike translating, training need not give the same bits on every CPU, so it may use FMAs.
target_compile_options(halfpint_training PRIVATE
  -Wall -Wextra -Wno-psabi -ffp-contract=fast -fno-math-errno -fno-trapping-math)
find_package(Threads REQUIRED)
target_link_libraries(halfpint_training PUBLIC Threads::Threads)

function(add_training_kernel name)
  target_sources(halfpint_training PRIVATE kernels/${name}.cpp)
  set_source_files_properties(kernels/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

add_training_kernel(avx2 -mavx2 -mfma)
if(has_bf16)
  target_compile_definitions(halfpint_training PRIVATE HALFPINT_AVX512)
  add_training_kernel(avx512 -mavx512f -mavx512bw -mfma)
  add_training_kernel(avx512_bf16 -mavx512f -mavx512bw -mavx512bf16)

  check_cxx_source_compiles("int main() { return __builtin_cpu_supports(\"amx-bf16\"); }" has_amx)
  if(has_amx AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_compile_definitions(halfpint_training PRIVATE HALFPINT_AMX)
    add_training_kernel(amx -mavx512f -mavx512bw -mavx512bf16 -mamx-tile -mamx-bf16)
  endif()
endif()

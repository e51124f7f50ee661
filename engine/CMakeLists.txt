# Builds the static library libhalfpint, which needs no Python:
#   cmake -S engine -B build/engine && cmake --build build/engine
cmake_minimum_required(VERSION 3.18)
project(halfpint_engine LANGUAGES CXX)

option(HALFPINT_SIMDE "Emulate the x86 kernels through SIMDe, so that any CPU can test them" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(halfpint STATIC
  src/search.cpp src/beam_search.cpp src/ensemble_pass.cpp src/forward_pass.cpp src/model.cpp
  src/dag_search.cpp src/graph.cpp src/output_layer.cpp src/shortlist.cpp src/linear.cpp
  src/matrix.cpp src/dispatch.cpp src/kernels/portable.cpp)
target_include_directories(halfpint PUBLIC include)
target_compile_features(halfpint PUBLIC cxx_std_17)
find_package(Threads REQUIRED)
target_link_libraries(halfpint PUBLIC Threads::Threads)
# No -ffast-math and no contraction: float sums keep the order that the source gives them.
target_compile_options(halfpint PUBLIC
  -Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno -fno-trapping-math)

# Compiles src/kernels/NAME.cpp, and no other source, with the flags that follow the name.
function(add_kernel name)
  target_sources(halfpint PRIVATE src/kernels/${name}.cpp)
  if(NOT HALFPINT_SIMDE)
    set_source_files_properties(src/kernels/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
  endif()
endfunction()

if(HALFPINT_SIMDE OR CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_definitions(halfpint PRIVATE HALFPINT_X86 $<$<BOOL:${HALFPINT_SIMDE}>:HALFPINT_SIMDE>)
  add_kernel(avx2 -mavx2 -mfma)

  # The older compilers of many clusters lack AVX-512 BF16. They get an engine that stops at AVX2.
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles("int main() { return __builtin_cpu_supports(\"avx512bf16\"); }" has_bf16)
  if(HALFPINT_SIMDE OR has_bf16)
    target_compile_definitions(halfpint PRIVATE HALFPINT_AVX512)
    add_kernel(avx512 -mavx512f -mavx512bw)
    add_kernel(avx512_vnni -mavx512f -mavx512bw -mavx512vnni)
    add_kernel(avx512_bf16 -mavx512f -mavx512bw -mavx512bf16)
  endif()
  if(NOT HALFPINT_SIMDE)
    add_subdirectory(training EXCLUDE_FROM_ALL)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-march=armv8.2-a+dotprod has_dotprod)
  if(has_dotprod)
    target_compile_definitions(halfpint PRIVATE HALFPINT_NEON)
    add_kernel(neon -march=armv8.2-a+dotprod)
  endif()
endif()

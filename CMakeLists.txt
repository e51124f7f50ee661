cmake_minimum_required(VERSION 3.18)
project(halfpint LANGUAGES NONE)

option(HALFPINT_SIMDE "Emulate the x86 kernels through SIMDe, so that any CPU can test them" OFF)

# With no compiler the package still installs, and translates on the PyTorch engine.
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(WARNING "No C++ compiler: halfpint is installed without its native engine.")
  return()
endif()
enable_language(CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

set(cpp scripts/halfpint/engine/cpp)
set(kernels ${cpp}/kernels)
if(HALFPINT_SIMDE)
  set(domain NB_DOMAIN halfpint_simde)  # Lets it load beside the real module.
endif()
nanobind_add_module(_native NOMINSIZE ${domain}
  ${cpp}/module.cpp ${cpp}/search.cpp ${cpp}/beam.cpp ${cpp}/batch.cpp ${cpp}/model.cpp
  ${cpp}/output.cpp ${cpp}/shortlist.cpp ${cpp}/linear.cpp ${cpp}/dispatch.cpp
  ${kernels}/portable.cpp)
target_compile_features(_native PRIVATE cxx_std_17)
# No -ffast-math and no contraction: float sums keep the order that the source gives them.
target_compile_options(_native PRIVATE
  -Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno -fno-trapping-math)

function(add_x86_kernel name)
  target_sources(_native PRIVATE ${kernels}/${name}.cpp)
  if(NOT HALFPINT_SIMDE)
    set_source_files_properties(${kernels}/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
  endif()
endfunction()

if(HALFPINT_SIMDE OR CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_definitions(_native PRIVATE HALFPINT_X86 $<$<BOOL:${HALFPINT_SIMDE}>:HALFPINT_SIMDE>)
  add_x86_kernel(avx2 -mavx2 -mfma)

  # The older compilers of many clusters know no BF16. They get an engine that stops at AVX2.
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles("int main() { return __builtin_cpu_supports(\"avx512bf16\"); }" knows_bf16)
  if(HALFPINT_SIMDE OR knows_bf16)
    target_compile_definitions(_native PRIVATE HALFPINT_AVX512)
    add_x86_kernel(avx512 -mavx512f -mavx512bw)
    add_x86_kernel(avx512_vnni -mavx512f -mavx512bw -mavx512vnni)
    add_x86_kernel(avx512_bf16 -mavx512f -mavx512bw -mavx512bf16)
  endif()
endif()

install(TARGETS _native LIBRARY DESTINATION halfpint/engine)

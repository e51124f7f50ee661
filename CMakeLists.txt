cmake_minimum_required(VERSION 3.18)
project(halfpint LANGUAGES NONE)

option(HALFPINT_SIMDE "Emulate the x86 kernels through SIMDe, so that any CPU can test them" OFF)
option(HALFPINT_DRIVER "Build tests/engine/driver.cpp, which needs no Python, in place of the module" OFF)

# With no compiler the package still installs, and translates on the PyTorch engine.
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(WARNING "No C++ compiler: halfpint is installed without its native engine.")
  return()
endif()
enable_language(CXX)

set(cpp engine/src)
set(kernels ${cpp}/kernels)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(engine OBJECT
  ${cpp}/search.cpp ${cpp}/beam.cpp ${cpp}/batch.cpp ${cpp}/model.cpp ${cpp}/output.cpp
  ${cpp}/shortlist.cpp ${cpp}/linear.cpp ${cpp}/matrix.cpp ${cpp}/dispatch.cpp
  ${kernels}/portable.cpp)
target_include_directories(engine PUBLIC engine/include)
# No -ffast-math and no contraction: float sums keep the order that the source gives them.
target_compile_options(engine PUBLIC
  -Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno -fno-trapping-math)

function(add_kernel name)
  target_sources(engine PRIVATE ${kernels}/${name}.cpp)
  if(NOT HALFPINT_SIMDE)
    set_source_files_properties(${kernels}/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
  endif()
endfunction()

if(HALFPINT_SIMDE OR CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_definitions(engine PRIVATE HALFPINT_X86 $<$<BOOL:${HALFPINT_SIMDE}>:HALFPINT_SIMDE>)
  add_kernel(avx2 -mavx2 -mfma)

  # The older compilers of many clusters know no BF16. They get an engine that stops at AVX2.
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles("int main() { return __builtin_cpu_supports(\"avx512bf16\"); }" knows_bf16)
  if(HALFPINT_SIMDE OR knows_bf16)
    target_compile_definitions(engine PRIVATE HALFPINT_AVX512)
    add_kernel(avx512 -mavx512f -mavx512bw)
    add_kernel(avx512_vnni -mavx512f -mavx512bw -mavx512vnni)
    add_kernel(avx512_bf16 -mavx512f -mavx512bw -mavx512bf16)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-march=armv8.2-a+dotprod knows_dot_products)
  if(knows_dot_products)
    target_compile_definitions(engine PRIVATE HALFPINT_NEON)
    add_kernel(neon -march=armv8.2-a+dotprod)
  endif()
endif()

if(HALFPINT_DRIVER)
  add_executable(driver tests/engine/driver.cpp)
  target_link_libraries(driver PRIVATE engine)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
if(HALFPINT_SIMDE)
  set(domain NB_DOMAIN halfpint_simde)  # Lets it load beside the real module.
endif()
nanobind_add_module(_native NOMINSIZE ${domain} engine/bindings/python.cpp)
target_link_libraries(_native PRIVATE engine)
install(TARGETS _native LIBRARY DESTINATION halfpint/inference)

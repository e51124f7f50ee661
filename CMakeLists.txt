# Builds the Python module `_native` on top of the library in engine/.
cmake_minimum_required(VERSION 3.18)
project(halfpint LANGUAGES NONE)

option(HALFPINT_DRIVER "Build tests/engine/driver.cpp, which needs no Python, in place of the module" OFF)

# With no compiler the package still installs, and translates on the PyTorch engine.
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(WARNING "No C++ compiler: halfpint is installed without its native engine.")
  return()
endif()
enable_language(CXX)
add_subdirectory(engine)

if(HALFPINT_DRIVER)
  add_executable(driver tests/engine/driver.cpp)
  target_link_libraries(driver PRIVATE halfpint)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
if(HALFPINT_SIMDE)
  set(domain NB_DOMAIN halfpint_simde)  # Lets this build load beside the real module.
endif()
nanobind_add_module(_native NOMINSIZE ${domain} engine/bindings/python.cpp)
target_link_libraries(_native PRIVATE halfpint)
if(TARGET halfpint_training)
  target_sources(_native PRIVATE engine/bindings/training.cpp)
  target_link_libraries(_native PRIVATE halfpint_training)
endif()
install(TARGETS _native LIBRARY DESTINATION halfpint/inference)

# Builds the test programs that use the engine without Python.
cmake_minimum_required(VERSION 3.18)
project(halfpint_test_programs LANGUAGES C CXX)

option(HALFPINT_FUZZERS "Build the fuzzers, with Clang, in place of the driver" OFF)

set(root ${PROJECT_SOURCE_DIR}/../../..)
if(HALFPINT_FUZZERS)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(-O1 -g1 ${sanitizers} -fsanitize=fuzzer-no-link)
  add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION _GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers} -fsanitize=fuzzer)
endif()
add_subdirectory(${root}/engine engine EXCLUDE_FROM_ALL)

if(HALFPINT_FUZZERS)
  # Tracing the arithmetic's loops would take most of the time, and find no new path.
  file(GLOB kernels ${root}/engine/src/kernels/*.cpp)
  set_property(SOURCE ${kernels} TARGET_DIRECTORY halfpint_core
    APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
  foreach(fuzzer fuzz_model fuzz_text)
    add_executable(${fuzzer} ${fuzzer}.cpp)
    target_link_libraries(${fuzzer} PRIVATE halfpint::halfpint_static)
    target_compile_definitions(${fuzzer} PRIVATE FIXTURES="${root}/tests/fixtures")
    target_compile_features(${fuzzer} PRIVATE cxx_std_17)
  endforeach()
else()
  add_executable(driver driver.cpp)
  target_link_libraries(driver PRIVATE halfpint::halfpint_static)
  target_include_directories(driver PRIVATE ${root}/engine/src)
  target_compile_features(driver PRIVATE cxx_std_17)
endif()

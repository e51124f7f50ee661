# Builds libhalfpint, shared and static, with no Python:
#   cmake -S engine -B build/engine && cmake --build build/engine && cmake --install build/engine
cmake_minimum_required(VERSION 3.18)
project(halfpint VERSION 0.1.0 LANGUAGES C CXX)

option(HALFPINT_LIBRARY "Build libhalfpint. Python's module needs only its parts" ON)
option(HALFPINT_TEXT "Build the tokenizer, and not only the search over token ids" ON)
option(HALFPINT_SIMDE "Emulate the x86 kernels through SIMDe, so that any CPU can test them" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-ffunction-sections -fdata-sections)
if(EMSCRIPTEN)
  add_compile_options(-msimd128 -fwasm-exceptions)
else()
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  find_package(Threads REQUIRED)
endif()

# The models and the searches, from token ids to token ids. This needs no other library.
add_library(halfpint_core OBJECT
  src/search.cpp src/beam_search.cpp src/batch.cpp src/forward_pass.cpp src/model.cpp
  src/dag_search.cpp src/graph.cpp src/output_layer.cpp src/shortlist.cpp src/linear.cpp
  src/matrix.cpp src/weights.cpp src/dispatch.cpp)
target_include_directories(halfpint_core PUBLIC include)
target_compile_features(halfpint_core PUBLIC cxx_std_17)
target_link_libraries(halfpint_core PUBLIC ${CMAKE_THREAD_LIBS_INIT})
# No -ffast-math and no contraction: float sums keep the order that the source gives them.
target_compile_options(halfpint_core PUBLIC
  -Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno -fno-trapping-math)
include(cmake/kernels.cmake)
if(NOT HALFPINT_TEXT)
  return()
endif()

include(cmake/sources.cmake)
fetch_source(sentencepiece google/sentencepiece v0.2.1
  c1a59e9259c9653ad0ade653dadff074cd31f0a6ff2a11316f67bee4189a8f1b)
fetch_source(utf8proc JuliaStrings/utf8proc v2.8.0
  a0a60a79fe6f6d54e7d411facbfcc867a6e198608f2cd992490e46f04b1bcecc)
if(HALFPINT_LIBRARY)
  fetch_source(nlohmann-json3 nlohmann/json v3.11.2
    d69f9deb6a75e2580465c6c4c5111b89c4dc2fa94e3a85fcd2ffcd9a143d9273)
endif()
if(missing_sources AND HALFPINT_LIBRARY)
  message(FATAL_ERROR "A download failed. Unpack these yourself:${missing_sources}")
elseif(missing_sources)
  message(WARNING "Python will do the tokenizing, as these could not be had:${missing_sources}")
  return()
endif()

# From a sentence to its translation.
add_sentencepiece()
add_utf8proc()
add_library(halfpint_text OBJECT src/text/normalization_rules.cpp src/text/repetition.cpp
  src/text/sentence_translator.cpp src/text/tokenizer.cpp src/text/unicode.cpp)
target_link_libraries(halfpint_text PUBLIC halfpint_core halfpint_sentencepiece halfpint_utf8proc)
write_notices()
if(NOT HALFPINT_LIBRARY)
  return()
endif()

# The model file, and the C interface.
add_library(halfpint_c OBJECT bindings/c.cpp src/text/line_translator.cpp src/formats/model_file.cpp
  src/formats/sha256.cpp src/formats/tensor_file.cpp src/formats/vocabulary.cpp)
target_link_libraries(halfpint_c PRIVATE halfpint_text)
target_include_directories(halfpint_c SYSTEM PRIVATE ${HALFPINT_SOURCES}/nlohmann-json3/include)
target_compile_definitions(halfpint_c PRIVATE HALFPINT_VERSION="${PROJECT_VERSION}" JSON_NO_IO)

set(objects c text core sentencepiece utf8proc)
list(TRANSFORM objects REPLACE "(.+)" "$<TARGET_OBJECTS:halfpint_\\1>")
if(EMSCRIPTEN)
  add_subdirectory(bindings/wasm)
  return()
endif()

include(GNUInstallDirs)
add_library(halfpint SHARED ${objects})
add_library(halfpint_static STATIC ${objects})
foreach(library halfpint halfpint_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME halfpint)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  add_library(halfpint::${library} ALIAS ${library})
endforeach()
set_target_properties(halfpint PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_libraries(halfpint PRIVATE ${CMAKE_THREAD_LIBS_INIT})
if(APPLE)
  target_link_options(halfpint PRIVATE LINKER:-dead_strip LINKER:-exported_symbol,_halfpint_*)
else()
  target_link_options(halfpint PRIVATE
    LINKER:--gc-sections LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endif()

# A C program that links the static library needs the C++ runtime too.
set(runtime_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER runtime_libraries INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
list(TRANSFORM runtime_libraries PREPEND -l)
list(APPEND runtime_libraries -pthread)
target_link_libraries(halfpint_static INTERFACE ${runtime_libraries})
include(cmake/install.cmake)

# Builds the npm package. `make wasm` configures this with Emscripten.
set(HALFPINT_PACKAGE ${CMAKE_BINARY_DIR}/package CACHE PATH "Where the npm package goes")
add_executable(halfpint_wasm ${objects})
set(package ${HALFPINT_PACKAGE})
set_target_properties(halfpint_wasm PROPERTIES
  OUTPUT_NAME halfpint SUFFIX .wasm RUNTIME_OUTPUT_DIRECTORY ${package} LINKER_LANGUAGE CXX)

# halfpint.mjs instantiates the module itself, so none of Emscripten's JavaScript is shipped.
set(exports malloc free halfpint_open_memory halfpint_translate_to halfpint_source_language
  halfpint_target_language halfpint_close)
list(TRANSFORM exports PREPEND _)
list(JOIN exports , exports)
target_link_options(halfpint_wasm PRIVATE -msimd128 -fwasm-exceptions --no-entry
  -sEXPORTED_FUNCTIONS=${exports} -sALLOW_MEMORY_GROWTH -sTOTAL_STACK=1MB -sINITIAL_MEMORY=4MB
  -sFILESYSTEM=0 -sERROR_ON_UNDEFINED_SYMBOLS=0)

configure_file(package.json.in ${package}/package.json @ONLY)
foreach(file halfpint.mjs halfpint.d.mts ${HALFPINT_NOTICES})
  configure_file(${file} ${package}/ COPYONLY)
endforeach()
configure_file(${PROJECT_SOURCE_DIR}/../LICENSE ${package}/ COPYONLY)

# Fetches the sources of the three libraries that the engine uses, and builds them into it. So every
# build tokenizes alike, and needs nothing at run time but the C++ runtime.

set(HALFPINT_SOURCES ${CMAKE_BINARY_DIR}/sources CACHE PATH "Where the libraries' sources are, or go")
if(DEFINED ENV{HALFPINT_SOURCES})
  set(HALFPINT_SOURCES $ENV{HALFPINT_SOURCES} CACHE PATH "" FORCE)
endif()

# Makes sure that HALFPINT_SOURCES has a folder of this name, which comes from a GitHub release.
# If there is none to be had, it appends the name and address to `missing_sources`.
function(fetch_source name repository tag sha256)
  set(folder ${HALFPINT_SOURCES}/${name})
  set(url https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz)
  if(EXISTS ${folder})
    return()
  endif()
  file(LOCK ${HALFPINT_SOURCES} DIRECTORY GUARD FUNCTION)  # Builds may share the folder.
  if(EXISTS ${folder})
    return()
  endif()

  message(STATUS "Fetching ${name}")
  set(scratch ${folder}.partial)
  file(REMOVE_RECURSE ${scratch})
  file(DOWNLOAD ${url} ${scratch}/archive.tar.gz STATUS status INACTIVITY_TIMEOUT 20)
  list(GET status 0 failed)
  if(failed)
    execute_process(COMMAND sh ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/from-packages.sh ${name}
      WORKING_DIRECTORY ${scratch} RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  else()
    file(SHA256 ${scratch}/archive.tar.gz actual)
    if(actual STREQUAL sha256)
      file(ARCHIVE_EXTRACT INPUT ${scratch}/archive.tar.gz DESTINATION ${scratch}/unpacked)
    else()
      message(WARNING "${url} has the SHA-256 ${actual}, and not ${sha256}.")
      set(failed TRUE)
    endif()
  endif()

  if(failed)
    set(missing_sources "${missing_sources}\n  ${folder}, from ${url}" PARENT_SCOPE)
  else()
    file(GLOB unpacked ${scratch}/unpacked/*)
    file(RENAME ${unpacked} ${folder})
  endif()
  file(REMOVE_RECURSE ${scratch})
endfunction()

# Prefixes a library's global names, so that a program can link libhalfpint.a beside its own copy.
function(prefix_names target)
  list(REMOVE_DUPLICATES ARGN)
  list(TRANSFORM ARGN REPLACE "(.+)" "\\1=halfpint_\\1")
  target_compile_definitions(${target} PUBLIC ${ARGN})
endfunction()

function(add_sentencepiece)
  set(root ${HALFPINT_SOURCES}/sentencepiece)
  set(runtime bpe_model char_model error filesystem model_factory model_interface normalizer
    sentencepiece_processor unigram_model util word_model
    builtin_pb/sentencepiece.pb builtin_pb/sentencepiece_model.pb)
  list(TRANSFORM runtime REPLACE "(.+)" "${root}/src/\\1.cc")
  set(protobuf arena arenastring coded_stream common extension_set generated_enum_util
    generated_message_util implicit_weak_message int128 io_win32 message_lite parse_context
    repeated_field status stringpiece stringprintf structurally_valid strutil wire_format_lite
    zero_copy_stream zero_copy_stream_impl zero_copy_stream_impl_lite)
  list(TRANSFORM protobuf REPLACE "(.+)" "${root}/third_party/protobuf-lite/\\1.cc")
  add_library(halfpint_sentencepiece OBJECT ${runtime} ${protobuf}
    ${root}/third_party/absl/flags/flag.cc)

  set(generated ${CMAKE_CURRENT_BINARY_DIR}/sentencepiece)
  configure_file(${root}/config.h.in ${generated}/config.h)
  target_include_directories(halfpint_sentencepiece SYSTEM PUBLIC ${generated} ${root} ${root}/src
    ${root}/src/builtin_pb ${root}/third_party/protobuf-lite)
  target_compile_definitions(halfpint_sentencepiece PUBLIC HAVE_PTHREAD=1)
  file(STRINGS ${root}/src/builtin_pb/sentencepiece.pb.cc text_messages REGEX scc_info_)
  file(STRINGS ${root}/src/builtin_pb/sentencepiece_model.pb.cc model_messages REGEX scc_info_)
  string(REGEX MATCHALL "scc_info_[A-Za-z0-9_]+" messages "${text_messages};${model_messages}")
  prefix_names(halfpint_sentencepiece google sentencepiece absl
    FLAGS_help FLAGS_minloglevel FLAGS_version ${messages})
  target_compile_options(halfpint_sentencepiece PRIVATE -w "SHELL:-include cstdint")
  set_source_files_properties(${protobuf} PROPERTIES COMPILE_OPTIONS -O1)  # It only loads the file.
  # Its headers take longer to compile than its sources do.
  list(FILTER runtime EXCLUDE REGEX "\\.pb\\.cc$")
  set_source_files_properties(${runtime} PROPERTIES UNITY_GROUP runtime)
  set_target_properties(halfpint_sentencepiece PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

function(add_utf8proc)
  set(root ${HALFPINT_SOURCES}/utf8proc)
  add_library(halfpint_utf8proc OBJECT ${root}/utf8proc.c)
  target_include_directories(halfpint_utf8proc SYSTEM PUBLIC ${root})
  target_compile_definitions(halfpint_utf8proc PUBLIC UTF8PROC_STATIC)
  file(STRINGS ${root}/utf8proc.h exports REGEX "^UTF8PROC_DLLEXPORT")
  string(REGEX MATCHALL "utf8proc_[A-Za-z0-9_]+" names "${exports}")
  prefix_names(halfpint_utf8proc ${names})
endfunction()

# Joins the libraries' licences, which must accompany every binary, into the file HALFPINT_NOTICES.
function(write_notices)
  set(HALFPINT_NOTICES ${CMAKE_CURRENT_BINARY_DIR}/THIRD_PARTY_NOTICES CACHE INTERNAL "")
  file(GLOB licences RELATIVE ${HALFPINT_SOURCES}
    ${HALFPINT_SOURCES}/*/LICENSE* ${HALFPINT_SOURCES}/sentencepiece/third_party/*/LICENSE)
  list(FILTER licences EXCLUDE REGEX "LICENSES$")
  file(WRITE ${HALFPINT_NOTICES} "halfpint's engine contains code under these licences.\n")
  foreach(licence ${licences})
    file(READ ${HALFPINT_SOURCES}/${licence} text)
    file(APPEND ${HALFPINT_NOTICES} "\n=== ${licence} ===\n\n${text}")
  endforeach()
endfunction()

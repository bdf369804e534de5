# nncc_add_model(TARGET MODEL.c [MORE.c...] [STATIC|SHARED] [NAME prefix] [TARGET nvptx] [MCPU cpu...]
#                [PRECISION f32|tf32|f16|bf16] [FROZEN f32|bf16|f16|i8] [WEIGHTS checkpoint]
#                [DEFINES name[=value]...] [INCLUDE_DIRECTORIES folder...] [FLAGS flag...])
#
# Compiles a model to a library. Whatever links to it gets the runtime too, and can include "TARGET.h". With a
# toolchain file, the model is compiled for that platform.
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

# In a cross build nncc has to be one that runs here: the one that find_package found, or else one from PATH.
function(_nncc_find_compiler target result)
  set(is_imported FALSE)
  if(TARGET nncc::nncc)
    get_target_property(is_imported nncc::nncc IMPORTED)
  endif()
  if(TARGET nncc::nncc AND (is_imported OR NOT CMAKE_CROSSCOMPILING))
    set(${result} $<TARGET_FILE:nncc::nncc> PARENT_SCOPE)
    return()
  elseif(NOT CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "nncc_add_model(${target}): this nncc is the runtime alone, built with NNCC_BUILD_COMPILER=OFF")
  endif()
  find_program(NNCC_COMPILER nncc NO_CMAKE_FIND_ROOT_PATH DOC "An nncc that runs on this machine")
  if(NOT NNCC_COMPILER)
    message(FATAL_ERROR "nncc_add_model(${target}): no nncc runs on this machine; name one with -DNNCC_COMPILER=PATH")
  endif()
  set(${result} "${NNCC_COMPILER}" PARENT_SCOPE)
endfunction()

# Adds to `flags`, and sets `environment`, for the platform of the toolchain file.
macro(_nncc_follow_toolchain)
  include("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/nncc-platform.cmake")
  set(language C)
  if(NOT CMAKE_C_COMPILER_LOADED)
    set(language CXX)
  endif()
  set(linker "${CMAKE_${language}_COMPILER}")
  if(CMAKE_${language}_COMPILER_TARGET)
    string(APPEND linker " --target=${CMAKE_${language}_COMPILER_TARGET}")
  endif()
  if(CMAKE_SYSROOT)
    string(APPEND linker " --sysroot=${CMAKE_SYSROOT}")
  endif()
  set(NNCC_HOST_CC cc CACHE STRING "The C compiler for models, which run on this machine")
  set(environment "CC=${NNCC_HOST_CC}" "TARGET_CC=${linker}" "TARGET_AR=${CMAKE_AR}")

  if(arg_TARGET STREQUAL "nvptx")
    list(APPEND flags -host=${NNCC_TRIPLE})
  elseif(NOT DEFINED arg_TARGET)
    list(APPEND flags -target=${NNCC_TRIPLE})
  endif()
  if(NNCC_ISA STREQUAL "thumb")
    list(FILTER environment EXCLUDE REGEX "^TARGET_CC=") # only -verify links, and for an emulator's board
    if(NOT DEFINED arg_MCPU AND "${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_${language}_FLAGS}" MATCHES "cortex-m[0-9]+")
      list(APPEND flags -mcpu=${CMAKE_MATCH_0})
    endif()
  endif()
  if(arg_FLAGS MATCHES "(^|;)--?verify" AND CMAKE_CROSSCOMPILING_EMULATOR)
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
    list(APPEND flags "-emulator=${emulator}")
  endif()
endmacro()

function(nncc_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;SHARED" "NAME;TARGET;PRECISION;FROZEN;WEIGHTS"
                        "MCPU;DEFINES;INCLUDE_DIRECTORIES;FLAGS")
  _nncc_find_compiler(${target} nncc)
  if(NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "nncc_add_model(${target}): no model file; it comes right after the target's name")
  elseif(arg_STATIC AND arg_SHARED)
    message(FATAL_ERROR "nncc_add_model(${target}): give STATIC or SHARED, not both")
  endif()

  set(sources "")
  set(source_folders "${CMAKE_CURRENT_SOURCE_DIR}")
  foreach(source IN LISTS arg_UNPARSED_ARGUMENTS)
    if(NOT source MATCHES "\\.c$")
      message(FATAL_ERROR "nncc_add_model(${target}): '${source}' is neither a .c file nor a keyword")
    endif()
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    list(APPEND sources "${source}")
    cmake_path(GET source PARENT_PATH folder)
    list(APPEND source_folders "${folder}")
  endforeach()

  if(NOT DEFINED arg_NAME)
    string(MAKE_C_IDENTIFIER ${target} arg_NAME)
  endif()
  if(DEFINED arg_WEIGHTS)
    cmake_path(ABSOLUTE_PATH arg_WEIGHTS NORMALIZE)
  endif()
  set(flags "")
  foreach(keyword NAME TARGET MCPU PRECISION FROZEN WEIGHTS)
    if(DEFINED arg_${keyword})
      string(TOLOWER ${keyword} flag)
      list(JOIN arg_${keyword} "," value)
      list(APPEND flags "-${flag}=${value}")
    elseif(keyword IN_LIST arg_KEYWORDS_MISSING_VALUES)
      message(FATAL_ERROR "nncc_add_model(${target}): ${keyword} needs a value")
    endif()
  endforeach()
  foreach(define IN LISTS arg_DEFINES)
    list(APPEND flags "-D${define}")
  endforeach()
  foreach(folder IN LISTS arg_INCLUDE_DIRECTORIES)
    cmake_path(ABSOLUTE_PATH folder NORMALIZE)
    list(APPEND flags "-I${folder}")
  endforeach()

  # The model runs on this machine, so a cross compiler will not do. Otherwise nncc takes $CC, or cc.
  set(environment "")
  set(NNCC_HAS_LIBRARIES ON)
  if(CMAKE_CROSSCOMPILING)
    _nncc_follow_toolchain()
  elseif(CMAKE_C_COMPILER_LOADED)
    set(environment "CC=${CMAKE_C_COMPILER}${CMAKE_C_COMPILER_ARG1}")
  endif()
  if(arg_SHARED AND NOT NNCC_HAS_LIBRARIES)
    message(FATAL_ERROR "nncc_add_model(${target}): ${NNCC_TRIPLE} has no shared libraries")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.nncc")
  set(stem "${folder}/lib${target}")
  if(arg_SHARED OR (BUILD_SHARED_LIBS AND NNCC_HAS_LIBRARIES AND NOT arg_STATIC))
    set(library "${stem}.so")
    if(WIN32) # MinGW links to a DLL itself
      set(library "${stem}.dll")
    endif()
    add_library(${target} SHARED IMPORTED GLOBAL)
    set_target_properties(${target} PROPERTIES IMPORTED_NO_SONAME ON IMPORTED_IMPLIB "${library}"
                                               INTERFACE_LINK_LIBRARIES nncc::runtime)
  else()
    set(library "${stem}.a")
    add_library(${target} STATIC IMPORTED GLOBAL)
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES nncc::runtime_static)
    # Whether the model calls OpenBLAS is known only once it is compiled.
    if(arg_FLAGS MATCHES "gemm[=;]openblas" OR (arg_FLAGS MATCHES "(^|;)--?tune" AND NOT arg_FLAGS MATCHES "gemm[=;]native"))
      find_library(NNCC_OPENBLAS_LIBRARY openblas)
      if(NNCC_OPENBLAS_LIBRARY)
        set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES
                     "-Wl,--push-state,--as-needed,${NNCC_OPENBLAS_LIBRARY},--pop-state")
      elseif(arg_FLAGS MATCHES "gemm[=;]openblas")
        message(FATAL_ERROR "nncc_add_model(${target}): -gemm openblas needs OpenBLAS (Debian: libopenblas-dev)")
      endif()
    endif()
  endif()
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${library}" INTERFACE_INCLUDE_DIRECTORIES "${folder}")

  # For Make, CMake adds each depfile to what it has read before, and would compile for ever once a header has gone.
  set(known_headers "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}_compile.dir/compiler_depend.internal")

  # nncc names the header after the library, whose name must start with "lib" for the linker.
  file(CONFIGURE OUTPUT "${folder}/${target}.h" CONTENT "#include \"lib${target}.h\"\n")
  add_custom_command(
    OUTPUT "${library}" "${stem}.h"
    COMMAND "${CMAKE_COMMAND}" -E env ${environment} "${nncc}" ${sources} ${flags} ${arg_FLAGS}
            -o "${library}" -depfile "${stem}.d"
    COMMAND sed -i "s/\\\\:/:/g" "${stem}.d" # CMake takes an escaped colon for a backslash and a colon
    COMMAND "${CMAKE_COMMAND}" -E rm -f "${known_headers}"
    DEPENDS "${nncc}" ${sources} ${arg_WEIGHTS}
    DEPFILE "${stem}.d"
    COMMENT "Compiling model ${target}"
    VERBATIM)

  # At every build, as a stray header may turn up at any time. Ours has a folder of its own, even in an in-source build.
  set(checks "")
  list(REMOVE_DUPLICATES source_folders)
  foreach(source_folder IN LISTS source_folders)
    list(APPEND checks COMMAND "${CMAKE_COMMAND}" "-DHEADER=${source_folder}/${target}.h"
                               -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/nncc-check-header.cmake")
  endforeach()
  add_custom_target(${target}_compile ALL ${checks} DEPENDS "${library}" COMMENT "Looking for a stray ${target}.h" VERBATIM)
  add_dependencies(${target} ${target}_compile)
endfunction()

cmake_policy(POP)

# nncc_add_model(TARGET MODEL.c [MORE.c...] [STATIC|SHARED] [NAME prefix] [TARGET x86|nvptx] [MCPU cpu...]
#                [PRECISION f32|tf32|f16|bf16] [FROZEN f32|bf16|f16|i8]
#                [DEFINES name[=value]...] [INCLUDE_DIRECTORIES folder...] [FLAGS flag...])
#
# Compiles a model to a library. Whatever links to it gets the runtime too, and can include "TARGET.h".
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

function(nncc_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;SHARED" "NAME;TARGET;PRECISION;FROZEN"
                        "MCPU;DEFINES;INCLUDE_DIRECTORIES;FLAGS")
  if(NOT TARGET nncc::nncc)
    message(FATAL_ERROR "nncc_add_model(${target}): this nncc is the runtime alone, built with NNCC_BUILD_COMPILER=OFF")
  elseif(NOT arg_UNPARSED_ARGUMENTS)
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
  set(flags "")
  foreach(keyword NAME TARGET MCPU PRECISION FROZEN)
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
  set(launcher "")
  if(CMAKE_C_COMPILER_LOADED AND NOT CMAKE_CROSSCOMPILING)
    set(launcher "${CMAKE_COMMAND}" -E env "CC=${CMAKE_C_COMPILER}${CMAKE_C_COMPILER_ARG1}")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.nncc")
  set(stem "${folder}/lib${target}")
  if(arg_SHARED OR (BUILD_SHARED_LIBS AND NOT arg_STATIC))
    set(library "${stem}.so")
    add_library(${target} SHARED IMPORTED GLOBAL)
    set_target_properties(${target} PROPERTIES IMPORTED_NO_SONAME ON INTERFACE_LINK_LIBRARIES nncc::runtime)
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
    COMMAND ${launcher} $<TARGET_FILE:nncc::nncc> ${sources} ${flags} ${arg_FLAGS} -o "${library}" -depfile "${stem}.d"
    COMMAND sed -i "s/\\\\:/:/g" "${stem}.d" # CMake takes an escaped colon for a backslash and a colon
    COMMAND "${CMAKE_COMMAND}" -E rm -f "${known_headers}"
    DEPENDS nncc::nncc ${sources}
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

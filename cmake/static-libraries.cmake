# What NNCC_SELF_CONTAINED links statically: Jansson, so that an application needs only the runtime, and LLVM and
# OpenBLAS, of which nncc uses a part. carry-libraries.cmake deals with the rest, and with the licences.
set(static_archives "")
add_link_options(LINKER:--as-needed,--gc-sections)

function(nncc_refuse_without_archive name)
  message(FATAL_ERROR "NNCC_SELF_CONTAINED needs ${name} as a static library, and this system has only the shared one. "
                      "To use this system's libraries, pass -DNNCC_SELF_CONTAINED=OFF (for pip, in the CMAKE_ARGS "
                      "environment variable). What you build then runs only where they are installed.")
endfunction()

macro(nncc_find_archive module file name)
  find_library(NNCC_${module}_ARCHIVE ${file} HINTS ${${module}_LIBDIR})
  if(NOT NNCC_${module}_ARCHIVE)
    nncc_refuse_without_archive(${name})
  endif()
  list(APPEND static_archives ${NNCC_${module}_ARCHIVE})
endmacro()

# Debian compiles its archives for executables, and so Jansson's refers to stdin in a way that a shared library cannot.
# It only compares a stream with stdin, to name it in an error, so any symbol of its own can stand in.
nncc_find_archive(JANSSON libjansson.a Jansson)
set(private_jansson ${PROJECT_BINARY_DIR}/libjansson.a)
execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-sym stdin=json_null ${NNCC_JANSSON_ARCHIVE} ${private_jansson}
                COMMAND_ERROR_IS_FATAL ANY)

if(NNCC_BUILD_COMPILER)
  nncc_find_archive(OPENBLAS libopenblas.a OpenBLAS)
  set(openblas_libraries ${NNCC_OPENBLAS_ARCHIVE} Threads::Threads m)

  execute_process(COMMAND ${NNCC_LLVM_CONFIG} --link-static --libfiles --system-libs passes x86 nvptx aarch64 arm webassembly
                  OUTPUT_VARIABLE llvm_libraries RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    nncc_refuse_without_archive(LLVM)
  endif()
  separate_arguments(llvm_libraries UNIX_COMMAND "${llvm_libraries}")
  list(TRANSFORM llvm_libraries REPLACE "^-lzstd$" -l:libzstd.so.1) # llvm-19-dev does not bring libzstd-dev
  list(GET llvm_libraries 0 one_llvm_archive)
  list(APPEND static_archives ${one_llvm_archive})
  list(APPEND llvm_libraries stdc++)
endif()

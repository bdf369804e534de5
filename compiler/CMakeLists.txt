set(without_compiler "To build only the runtime and nncc-run, pass -DNNCC_BUILD_COMPILER=OFF.")

find_program(NNCC_LLVM_CONFIG NAMES llvm-config-19 llvm-config-22 llvm-config-21 llvm-config-20 llvm-config
             DOC "The llvm-config of the LLVM to build against")
execute_process(COMMAND ${NNCC_LLVM_CONFIG} --version OUTPUT_VARIABLE llvm_version OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT llvm_version VERSION_GREATER_EQUAL 19)
  set(found "none was found")
  if(llvm_version)
    set(found "${NNCC_LLVM_CONFIG} is ${llvm_version}")
  elseif(NNCC_LLVM_CONFIG)
    set(found "${NNCC_LLVM_CONFIG} does not run")
  endif()
  unset(NNCC_LLVM_CONFIG CACHE) # so that the next attempt searches again
  message(FATAL_ERROR "The compiler needs LLVM 19 or later, and ${found}. Install it (Debian: llvm-19-dev), or name "
                      "its llvm-config with -DNNCC_LLVM_CONFIG=PATH. ${without_compiler}")
endif()
message(STATUS "Found LLVM ${llvm_version}: ${NNCC_LLVM_CONFIG}")

foreach(question includedir libfiles)
  execute_process(COMMAND ${NNCC_LLVM_CONFIG} --link-shared --${question} OUTPUT_VARIABLE llvm_${question}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
add_library(nncc_llvm INTERFACE)
target_include_directories(nncc_llvm SYSTEM INTERFACE ${llvm_includedir})
separate_arguments(llvm_libfiles)
foreach(library ${llvm_libfiles})
  file(REAL_PATH ${library} library) # a run path to Debian's folder of links would hide LLVM from dpkg-shlibdeps
  target_link_libraries(nncc_llvm INTERFACE ${library})
endforeach()

pkg_check_modules(OPENBLAS IMPORTED_TARGET GLOBAL openblas)
if(NOT OPENBLAS_FOUND)
  message(FATAL_ERROR "The compiler needs OpenBLAS (Debian: libopenblas-dev). ${without_compiler}")
endif()

# One library for each folder, followed by what it may use.
function(nncc_add_layer folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  string(MAKE_C_IDENTIFIER nncc_${folder} library)
  add_library(${library} STATIC ${sources})
  target_include_directories(${library} PUBLIC ${PROJECT_SOURCE_DIR}/compiler ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${library} PUBLIC ${ARGN})
endfunction()

nncc_add_layer(support nncc_common m)
nncc_add_layer(graph nncc_support)
nncc_add_layer(autodiff nncc_graph)
nncc_add_layer(dsl nncc_autodiff)
nncc_add_layer(reference nncc_graph PkgConfig::OPENBLAS)
nncc_add_layer(transform nncc_graph)
nncc_add_layer(schedule nncc_graph)
nncc_add_layer(codegen nncc_schedule nncc_llvm)
nncc_add_layer(target/cpu nncc_codegen)
nncc_add_layer(target/nvptx nncc_codegen)
add_subdirectory(driver)

pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

# The CUDA toolkit is optional. Tests see the path of each part as a macro of its name: "" if it is absent.
option(NNCC_USE_CUDA_TOOLKIT "Test with nvcc, ptxas, nvdisasm and the toolkit's headers where they are installed" ON)
set(toolkit_parts NVCC PTXAS NVDISASM CUDA_H CUBLASLT_H NCCL_H)
if(NNCC_USE_CUDA_TOOLKIT)
  set(toolkit_roots ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/cuda)
  find_program(NVCC nvcc PATHS ${toolkit_roots} PATH_SUFFIXES bin NO_CACHE)
  find_program(PTXAS ptxas PATHS ${toolkit_roots} PATH_SUFFIXES bin NO_CACHE)
  find_program(NVDISASM nvdisasm PATHS ${toolkit_roots} PATH_SUFFIXES bin NO_CACHE)
  find_file(CUDA_H cuda.h PATHS ${toolkit_roots} PATH_SUFFIXES include NO_CACHE)
  find_file(CUBLASLT_H cublasLt.h PATHS ${toolkit_roots} PATH_SUFFIXES include NO_CACHE)
  find_file(NCCL_H nccl.h PATHS ${toolkit_roots} PATH_SUFFIXES include NO_CACHE)
endif()

# Builds test_FOLDER from the folder's C files. Each test_NAME.c defines `void add_NAME_tests(TCase *tests)`, and
# becomes the CTest test FOLDER.NAME. The names after SLOW get the label "slow". CTest does not run a suite
# that is APART.
function(nncc_add_suite folder)
  cmake_parse_arguments(PARSE_ARGV 1 SUITE "APART" "" "LIBRARIES;NEEDS;SLOW")
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.c)
  set(cases "")
  foreach(source ${sources})
    if(source MATCHES "/test_([a-z0-9_]+)\\.c$")
      string(APPEND cases "CASE(${CMAKE_MATCH_1})\n")
    endif()
    if(source MATCHES "/test_([a-z0-9_]+)\\.c$" AND NOT SUITE_APART)
      add_test(NAME ${folder}.${CMAKE_MATCH_1} COMMAND test_${folder} ${CMAKE_MATCH_1})
      set_tests_properties(${folder}.${CMAKE_MATCH_1} PROPERTIES SKIP_RETURN_CODE 77)
    endif()
  endforeach()
  foreach(name ${SUITE_SLOW})
    set_tests_properties(${folder}.${name} PROPERTIES LABELS slow)
  endforeach()
  file(CONFIGURE OUTPUT cases.def CONTENT "${cases}#undef CASE\n")
  add_executable(test_${folder} ${sources} ${PROJECT_SOURCE_DIR}/tests/main.c)
  set_target_properties(test_${folder} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(test_${folder} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(test_${folder} PRIVATE nncc_test_support ${SUITE_LIBRARIES})
  if(SUITE_NEEDS)
    add_dependencies(test_${folder} ${SUITE_NEEDS})
  endif()
endfunction()

# CTest reports the test as skipped, and why, unless each part of the toolkit that follows its name is installed.
function(nncc_test_needs test)
  foreach(part ${ARGN})
    if(NOT ${part})
      set_tests_properties(${test} PROPERTIES ENVIRONMENT NNCC_TEST_LACKS=${part})
    endif()
  endforeach()
endfunction()

add_library(nncc_test_support STATIC support/shell.c support/small_models.c)
target_include_directories(nncc_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
                                                    ${PROJECT_SOURCE_DIR}/runtime/platform/${NNCC_ISA})
target_compile_definitions(nncc_test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                    BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(nncc_test_support PUBLIC PkgConfig::CHECK nncc_support)
if(CMAKE_CROSSCOMPILING) # an emulator runs the tests, and what they start runs on this machine
  file(GENERATE OUTPUT nncc CONTENT "#!/bin/sh\nexec '${NNCC_COMPILER}' -target ${NNCC_TRIPLE} \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  target_compile_definitions(nncc_test_support PUBLIC NNCC="${CMAKE_CURRENT_BINARY_DIR}/nncc")
endif()
foreach(part ${toolkit_parts})
  target_compile_definitions(nncc_test_support PUBLIC ${part}="$<$<BOOL:${${part}}>:${${part}}>")
endforeach()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

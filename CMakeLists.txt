cmake_minimum_required(VERSION 3.21)
project(nncc VERSION 0.1.0 DESCRIPTION "Ahead-of-time compiler for neural-network training" LANGUAGES C)

include(CMakeDependentOption)
option(NNCC_BUILD_COMPILER "Build nncc itself, which needs LLVM and OpenBLAS" ON)
cmake_dependent_option(NNCC_BUILD_TESTS "Build the Check suites" ${PROJECT_IS_TOP_LEVEL} NNCC_BUILD_COMPILER OFF)
option(NNCC_INSTALL "Make rules to install nncc" ${PROJECT_IS_TOP_LEVEL})
option(NNCC_SELF_CONTAINED "Link or carry every library that a C compiler does not bring, as a wheel does" OFF)
option(NNCC_WERROR "Treat warnings as errors" OFF)
option(NNCC_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  set(CMAKE_C_FLAGS_RELEASE "-O2 -g")
  if(SKBUILD)
    set(CMAKE_C_FLAGS_RELEASE -O2) # a wheel is stripped
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options(-Wall -Wextra $<$<BOOL:${NNCC_WERROR}>:-Werror>)
else()
  # A parent's warnings are meant for its own code, and one that names no build type still wants a fast runtime.
  add_compile_options(-w $<$<CONFIG:>:-O2>)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
  if(NOT NNCC_INSTALL)
    set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endif()

# These hold in this folder alone, whatever a parent has chosen for itself.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET default)
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-UNDEBUG) # a compiler that stops is better than one that miscompiles
if(NNCC_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/dependencies.cmake)

add_subdirectory(runtime)
add_subdirectory(bench)
if(NNCC_BUILD_COMPILER)
  add_subdirectory(compiler)
  add_executable(nncc::nncc ALIAS nncc)
endif()

# A parent project gets the same names as from find_package(nncc).
add_library(nncc::runtime ALIAS nncc_runtime)
add_library(nncc::runtime_static ALIAS nncc_runtime_static)
add_executable(nncc::run ALIAS nncc-run)
include(cmake/nncc-add-model.cmake)

if(NNCC_INSTALL)
  add_subdirectory(cmake)
endif()
if(NNCC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

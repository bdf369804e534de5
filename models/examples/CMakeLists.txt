# With nncc installed: cmake -S . -B build && cmake --build build
# A toolchain file for WebAssembly or Cortex-M gives that platform's example instead.
cmake_minimum_required(VERSION 3.21)
project(nncc_examples LANGUAGES C)

if(NOT COMMAND nncc_add_model)
  find_package(nncc REQUIRED)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL "WASI")
  add_subdirectory(browser)
  return()
elseif(CMAKE_SYSTEM_NAME STREQUAL "Generic")
  add_subdirectory(firmware)
  return()
endif()

nncc_add_model(gan ../gan.c)
add_executable(gan_picture gan_picture.c)
target_link_libraries(gan_picture PRIVATE gan m)
add_executable(gan_sweep gan_sweep.c)
target_link_libraries(gan_sweep PRIVATE gan m)

nncc_add_model(ppo ../ppo.c)
add_executable(cartpole cartpole.c)
target_link_libraries(cartpole PRIVATE ppo m)

nncc_add_model(gpt ../gpt.c)
add_executable(writer writer.c)
target_link_libraries(writer PRIVATE gpt)

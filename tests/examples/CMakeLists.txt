set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_subdirectory(${PROJECT_SOURCE_DIR}/models/examples programs)
nncc_add_suite(examples LIBRARIES m NEEDS gan_picture gan_sweep cartpole writer)

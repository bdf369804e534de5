add_subdirectory(ptx)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(nncc_sim SHARED ${sources})
set_target_properties(nncc_sim PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LINK_DEPENDS ${exports}
                                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
target_include_directories(nncc_sim PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(nncc_sim PRIVATE nncc_ptx Threads::Threads m)
# It stays loaded after dlclose, so that its counts and leaks can still be read.
target_link_options(nncc_sim PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
# A program that links to it must get it even where LD_LIBRARY_PATH leads to a real driver: RPATH comes before that.
target_link_options(nncc_sim INTERFACE LINKER:--disable-new-dtags)

add_subdirectory(cublas)
add_subdirectory(nccl)

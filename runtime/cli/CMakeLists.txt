add_subdirectory(data)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(nncc-run ${sources})
target_compile_definitions(nncc-run PRIVATE NNCC_VERSION="${PROJECT_VERSION}")
target_link_libraries(nncc-run PRIVATE nncc_runtime nncc_data nncc_platform PkgConfig::JANSSON m)

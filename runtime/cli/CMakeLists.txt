find_package(ZLIB REQUIRED)
add_subdirectory(data)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(nncc-run ${sources} ../common/finite.c ../platform/linux/replacement.c ../common/safetensors.c)
# The runtime's files report their failures as nncc-run does.
set_source_files_properties(../platform/linux/replacement.c PROPERTIES COMPILE_DEFINITIONS set_error=complain)
target_compile_definitions(nncc-run PRIVATE NNCC_VERSION="${PROJECT_VERSION}")
target_link_libraries(nncc-run PRIVATE nncc_runtime nncc_data PkgConfig::JANSSON ZLIB::ZLIB m)

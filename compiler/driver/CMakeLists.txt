file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(nncc_driver STATIC ${sources})
target_compile_definitions(nncc_driver PRIVATE NNCC_VERSION="${PROJECT_VERSION}")
target_link_libraries(nncc_driver PUBLIC nncc_dsl nncc_transform nncc_target_cpu nncc_target_nvptx nncc_reference
                                         nncc_runtime_static ${CMAKE_DL_LIBS})

# A model is loaded into nncc, and finds the whole model language there, and nothing else of ours.
# worker.c says why exit is wrapped.
add_executable(nncc main.c)
target_link_libraries(nncc PRIVATE -Wl,--whole-archive nncc_dsl -Wl,--no-whole-archive nncc_driver)
target_link_options(nncc PRIVATE LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/exports.list LINKER:--wrap=exit)
set_target_properties(nncc PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.list)

# nncc looks for <nncc/model.h> in ../include, here as under an install prefix.
if(NOT PROJECT_BINARY_DIR STREQUAL PROJECT_SOURCE_DIR)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)
endif()

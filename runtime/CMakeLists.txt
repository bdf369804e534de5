find_package(Threads REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.14)

function(nncc_add_runtime_objects target)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${target} OBJECT ${sources})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
  target_compile_options(${target} PRIVATE -ftree-vectorize -fno-semantic-interposition)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
endfunction()

nncc_add_runtime_objects(nncc_runtime_objects core/*.c fit/*.c cpu/*.c cuda/*.c cuda/fit/*.c common/globs.c platform/*.c
                         platform/x86/*.c platform/linux/[acl]*.c)
target_link_libraries(nncc_runtime_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
nncc_add_runtime_objects(nncc_checkpoint_objects checkpoint/*.c common/[fs]*.c platform/linux/replacement.c)
target_link_libraries(nncc_checkpoint_objects PUBLIC PkgConfig::JANSSON)

# Merges object libraries into one object in which only nncc_ symbols are global. Hidden visibility would not do: in
# an archive, hidden symbols still clash with an application's.
function(nncc_merge_objects output)
  cmake_parse_arguments(PARSE_ARGV 1 merge "" "" "FROM;RENAME")
  list(TRANSFORM merge_FROM REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  list(TRANSFORM merge_RENAME REPLACE ".+" "--redefine-sym=\\0=nncc_private_\\0")
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_LINKER} -r -o ${output} ${objects}
    COMMAND ${CMAKE_OBJCOPY} ${merge_RENAME} --wildcard --keep-global-symbol=nncc_* ${output}
    DEPENDS ${merge_FROM} ${objects}
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

function(nncc_add_runtime target kind)
  add_library(${target} ${kind} ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME nncc_runtime LINKER_LANGUAGE C)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS} PkgConfig::JANSSON)
endfunction()

nncc_merge_objects(runtime.o FROM nncc_runtime_objects nncc_checkpoint_objects)
nncc_add_runtime(nncc_runtime SHARED runtime.o)
set_target_properties(nncc_runtime PROPERTIES SOVERSION 1)

# Checkpoints are a member of their own in the archive, so that only an application that uses them needs Jansson.
# These are the functions that they take from the other member.
set(borrowed allocate_run blot_out_controls check_glob extend_error extend_error_with_shape glob_matches
             heap_allocate heap_free leader_of look_up_variable mark_position next_term read_half read_options set_error
             start_run store_variable term_matches term_matches_variable type_bytes type_name)
nncc_merge_objects(core.o FROM nncc_runtime_objects RENAME ${borrowed})
nncc_merge_objects(checkpoint.o FROM nncc_checkpoint_objects RENAME ${borrowed})
nncc_add_runtime(nncc_runtime_static STATIC core.o checkpoint.o)

add_subdirectory(cli)

# A port is one more folder of platform/, for a system or for an instruction set.
set(system platform/linux)
set(isa platform/x86)

function(nncc_add_runtime_part target kind)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${target} ${kind} ${sources})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
  target_compile_options(${target} PRIVATE -ftree-vectorize -fno-semantic-interposition)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include .)
endfunction()

# The compiler and the tools link these two as well. They are archives, from which each user takes only the files that
# it calls: only safetensors.c needs Jansson.
nncc_add_runtime_part(nncc_common STATIC common/*.c)
target_include_directories(nncc_common PRIVATE ${JANSSON_INCLUDE_DIRS})
nncc_add_runtime_part(nncc_platform STATIC ${system}/*.c ${isa}/*.c)
target_include_directories(nncc_platform PUBLIC ${system} ${isa})
target_link_libraries(nncc_platform PUBLIC nncc_common Threads::Threads ${CMAKE_DL_LIBS})

# platform/error.c is here and not in the archive, so that a process has one error message for each thread.
nncc_add_runtime_part(nncc_runtime_objects OBJECT *.c core/*.c fit/*.c cpu/*.c cuda/*.c cuda/fit/*.c platform/*.c)
target_link_libraries(nncc_runtime_objects PUBLIC nncc_platform)
nncc_add_runtime_part(nncc_checkpoint_objects OBJECT checkpoint/*.c)
target_link_libraries(nncc_checkpoint_objects PUBLIC nncc_platform PkgConfig::JANSSON)

# Merges object libraries into one object in which only nncc_ symbols are global. Hidden visibility would not do: in
# an archive, hidden symbols still clash with an application's. A self-contained build merges Jansson in too.
function(nncc_merge_objects output)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_LINKER} -r -o ${output} ${objects} $<TARGET_FILE:nncc_platform> $<TARGET_FILE:nncc_common>
            ${private_jansson}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=nncc_* ${output}
    DEPENDS ${ARGN} ${objects} nncc_platform nncc_common
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

function(nncc_add_runtime target kind)
  add_library(${target} ${kind} ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME nncc_runtime LINKER_LANGUAGE C)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS} PkgConfig::JANSSON)
endfunction()

nncc_merge_objects(runtime.o nncc_runtime_objects nncc_checkpoint_objects)
nncc_add_runtime(nncc_runtime SHARED runtime.o)
set_target_properties(nncc_runtime PROPERTIES SOVERSION 2)

# Checkpoints are a member of their own in the archive, so that only an application that uses them needs Jansson.
# What they call in the other member is marked PRIVATE_SYMBOL.
nncc_merge_objects(core.o nncc_runtime_objects)
nncc_merge_objects(checkpoint.o nncc_checkpoint_objects)
nncc_add_runtime(nncc_runtime_static STATIC core.o checkpoint.o)

add_subdirectory(cli)

# A port is one more folder of platform/, for a system or for an instruction set, and a line here. The files of absent/
# stand in for the parts that a system lacks.
set(gpu absent/cuda.c)
set(ranks absent/ranks.c)
set(fit fit/*.c)
set(checkpoint checkpoint/*.c)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(platform linux posix)
  set(gpu cuda/*.c cuda/fit/*.c)
  set(ranks ranks/*.c)
elseif(CMAKE_SYSTEM_NAME STREQUAL "Windows")
  set(platform windows)
elseif(CMAKE_SYSTEM_NAME STREQUAL "WASI")
  set(platform wasi posix standalone)
else()
  set(platform bare standalone)
  set(fit absent/fit.c fit/scaler.c)
  set(checkpoint absent/checkpoint.c)
endif()
if(MINGW OR NNCC_ISA STREQUAL "thumb") # gcc checks by Microsoft's old printf for one, and has a long int32_t for the other
  add_compile_options(-Wno-format)
endif()
if(NNCC_ISA STREQUAL "thumb") # for NNCC_WIDEST_
  add_compile_options(-Wno-switch)
endif()
list(APPEND platform ${NNCC_ISA})
list(TRANSFORM platform PREPEND platform/)
file(GLOB absent CONFIGURE_DEPENDS absent/*.c)
set_source_files_properties(${absent} PROPERTIES COMPILE_OPTIONS -Wno-unused-parameter)

set(left_out "")
if(NOT NNCC_HAS_FILES)
  set(left_out ${CMAKE_CURRENT_SOURCE_DIR}/common/safetensors.c ${CMAKE_CURRENT_SOURCE_DIR}/cpu/fit.c)
endif()

function(nncc_add_runtime_part target kind)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  list(REMOVE_ITEM sources ${left_out})
  add_library(${target} ${kind} ${sources})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ${NNCC_HAS_LIBRARIES}
                                             INTERPROCEDURAL_OPTIMIZATION OFF)
  if(NNCC_HAS_LIBRARIES)
    target_compile_options(${target} PRIVATE -ftree-vectorize -fno-semantic-interposition)
  elseif(NNCC_HAS_FILES)
    target_compile_options(${target} PRIVATE -emit-llvm) # for nncc_merge_objects
  else()
    target_compile_options(${target} PRIVATE -Os -ffunction-sections -fdata-sections)
  endif()
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include .)
endfunction()

# The compiler and the tools link these two as well. They are archives, from which each user takes only the files that
# it calls: only safetensors.c needs Jansson.
nncc_add_runtime_part(nncc_common STATIC common/*.c)
target_include_directories(nncc_common PRIVATE ${JANSSON_INCLUDE_DIRS})
list(TRANSFORM platform APPEND /*.c OUTPUT_VARIABLE patterns)
nncc_add_runtime_part(nncc_platform STATIC ${patterns})
target_include_directories(nncc_platform PUBLIC ${platform})
target_link_libraries(nncc_platform PUBLIC nncc_common ${system_libraries})

# platform/error.c is here and not in the archive, so that a process has one error message for each thread.
nncc_add_runtime_part(nncc_runtime_objects OBJECT *.c core/*.c ${fit} cpu/*.c ${gpu} ${ranks} platform/*.c)
target_link_libraries(nncc_runtime_objects PUBLIC nncc_platform)
nncc_add_runtime_part(nncc_checkpoint_objects OBJECT ${checkpoint})
target_link_libraries(nncc_checkpoint_objects PUBLIC nncc_platform ${jansson})

# Merges object libraries into one object in which only nncc_ symbols are global. Hidden visibility would not do: in
# an archive, hidden symbols still clash with an application's. A self-contained build merges Jansson in too.
function(nncc_merge_objects output)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  set(inputs ${objects} $<TARGET_FILE:nncc_platform> $<TARGET_FILE:nncc_common> ${private_jansson})
  if(CMAKE_SYSTEM_NAME STREQUAL "WASI") # no tool makes a symbol of WebAssembly local, so this is done in bitcode
    set(commands COMMAND ${NNCC_LLVM_LINK} ${objects} -o ${output}.bc
                 COMMAND ${NNCC_LLVM_LINK} --only-needed ${output}.bc $<TARGET_FILE:nncc_platform>
                         $<TARGET_FILE:nncc_common> -o ${output}.bc
                 COMMAND ${NNCC_LLVM_OPT} -passes=internalize -internalize-public-api-list=nncc_* ${output}.bc -o ${output}.bc
                 COMMAND ${CMAKE_C_COMPILER} --target=${CMAKE_C_COMPILER_TARGET} -O2 -c ${output}.bc -o ${output})
  else()
    set(commands COMMAND ${CMAKE_LINKER} -r -o ${output} ${inputs}
                 COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=nncc_* --keep-global-symbol=.refptr.* ${output})
  endif()
  add_custom_command(OUTPUT ${output} ${commands} DEPENDS ${ARGN} ${objects} nncc_platform nncc_common
                     COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

function(nncc_add_runtime target kind)
  add_library(${target} ${kind} ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME nncc_runtime LINKER_LANGUAGE C)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PRIVATE ${system_libraries} ${jansson})
endfunction()

if(NNCC_HAS_LIBRARIES)
  nncc_merge_objects(runtime.o nncc_runtime_objects nncc_checkpoint_objects)
  nncc_add_runtime(nncc_runtime SHARED runtime.o)
  set_target_properties(nncc_runtime PROPERTIES SOVERSION 2)
  target_link_options(nncc_runtime PRIVATE $<$<BOOL:${MINGW}>:-static>) # so that it needs no DLL of gcc's
endif()

# Checkpoints are a member of their own in the archive, so that only an application that uses them needs Jansson.
# What they call in the other member is marked PRIVATE_SYMBOL.
nncc_merge_objects(core.o nncc_runtime_objects)
nncc_merge_objects(checkpoint.o nncc_checkpoint_objects)
nncc_add_runtime(nncc_runtime_static STATIC core.o checkpoint.o)

# What -verify links with an artifact, to run it under an emulator.
add_library(nncc_server STATIC server/server.c)
target_include_directories(nncc_server PRIVATE ${PROJECT_SOURCE_DIR}/include)

if(NNCC_BUILD_TOOLS)
  add_subdirectory(cli)
endif()

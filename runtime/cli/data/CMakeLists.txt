function(add_objects name)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_include_directories(${name} PRIVATE ..)
  target_link_libraries(${name} PRIVATE nncc_platform ZLIB::ZLIB PkgConfig::JANSSON PkgConfig::LIBZIP PkgConfig::ICU_UC)
endfunction()

# The readers' interface is their data_ symbols. The others are made local, as nncc-run has some of the same names.
function(add_data_library name formats)
  set(objects $<TARGET_OBJECTS:nncc_data_common> $<TARGET_OBJECTS:${formats}>)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${CMAKE_LINKER} -r -o ${name}.o ${objects}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=data_* ${name}.o
    DEPENDS nncc_data_common ${formats} ${objects}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${name} STATIC ${name}.o)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(${name} INTERFACE ${PROJECT_SOURCE_DIR}/include ..)
  target_link_libraries(${name} PRIVATE nncc_platform ZLIB::ZLIB PkgConfig::JANSSON m ${ARGN})
endfunction()

set(common buffer.c data.c dense.c element.c idx.c mapping.c message.c origin.c others.c shape.c stream.c)
file(GLOB formats CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c table/*.c)
list(REMOVE_ITEM formats ${common} idx_only.c)
add_objects(nncc_data_common ${common})
add_objects(nncc_data_formats ${formats})
add_objects(nncc_data_idx_only idx_only.c)

add_data_library(nncc_data nncc_data_formats PkgConfig::LIBZIP PkgConfig::ICU_UC)
add_data_library(nncc_data_idx nncc_data_idx_only) # reads only IDX, and needs neither libzip nor ICU

# The installed tree. Its parts find each other by relative paths, so it may move. Only the folder of libraries can be
# chosen: nncc looks for its headers in ../include.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
if(NOT IS_ABSOLUTE ${CMAKE_INSTALL_LIBDIR})
  set(libdir ${CMAKE_INSTALL_LIBDIR})
endif()
string(REGEX REPLACE "[^/]+" ".." libdir_to_prefix ${libdir})
get_target_property(soversion nncc_runtime SOVERSION)
set(soname libnncc_runtime.so.${soversion})

# A file has one run path, here and when installed. To leave room for another, CMake would pad it with an empty entry,
# which means the current folder. The link path leads to libraries in unusual places, such as a private LLVM.
function(nncc_install target folder)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${ARGN}" INSTALL_RPATH_USE_LINK_PATH ON
                                             BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} DESTINATION ${folder})
  add_dependencies(nncc_installed ${target})
endfunction()
add_custom_target(nncc_installed) # all that pip builds

nncc_install(nncc_runtime ${libdir} $ORIGIN) # the folder of a GPU check has Jansson there
nncc_install(nncc_runtime_static ${libdir})
set(programs nncc-run nncc-bench)
set(private_path "")
set(runtime_path $ORIGIN/../${libdir} $ORIGIN/../lib)
set(private_folder libexec/nncc) # not in lib/, where other programs of the prefix would load what is there
if(NNCC_SELF_CONTAINED)
  set(private_path $ORIGIN/../${private_folder})
endif()
if(SKBUILD)
  list(PREPEND runtime_path $ORIGIN/../nncc) # `pip install --target` leaves out lib/, and puts the module here
endif()
foreach(program IN LISTS programs)
  nncc_install(${program} bin ${private_path} ${runtime_path})
endforeach()
if(NNCC_BUILD_COMPILER)
  list(APPEND programs nncc)
  nncc_install(nncc bin ${private_path})
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/nncc DESTINATION include)

if(NNCC_SELF_CONTAINED)
  # Unlike DT_RUNPATH, a program's DT_RPATH also leads to what its libraries need, so they are copied unchanged.
  set_property(TARGET ${programs} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
  list(TRANSFORM programs REPLACE ".+" "$<TARGET_FILE:\\0>")
  install(CODE "set(programs [[${programs}]])
                set(static_archives [[${static_archives}]])
                set(private_folder ${private_folder})")
  install(SCRIPT carry-libraries.cmake)
endif()

# pkg-config and find_package
set(system_libraries pthread dl)
list(TRANSFORM system_libraries PREPEND -l OUTPUT_VARIABLE system_flags)
if(NOT NNCC_SELF_CONTAINED)
  list(PREPEND system_flags -ljansson)
endif()
list(JOIN system_flags " " system_flags)
configure_file(nncc.pc.in nncc.pc @ONLY)
configure_file(nncc-config.cmake.in nncc-config.cmake @ONLY)
write_basic_package_version_file(nncc-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nncc.pc DESTINATION ${libdir}/pkgconfig)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nncc-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/nncc-config-version.cmake
              nncc-add-model.cmake nncc-check-header.cmake nncc-platform.cmake DESTINATION ${libdir}/cmake/nncc)

# The Python module loads the library that is beside it.
if(SKBUILD)
  install(TARGETS nncc_runtime LIBRARY DESTINATION ${SKBUILD_PLATLIB_DIR}/nncc NAMELINK_SKIP)
else()
  set(module lib/python3/dist-packages/nncc)
  file(RELATIVE_PATH module_to_library /${module} /${libdir}/${soname})
  file(CREATE_LINK ${module_to_library} ${CMAKE_CURRENT_BINARY_DIR}/${soname} SYMBOLIC)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/python/nncc/ DESTINATION ${module} PATTERN __pycache__ EXCLUDE)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${soname} DESTINATION ${module})
endif()

install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/nncc)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/models DESTINATION share/doc/nncc
        PATTERN __pycache__ EXCLUDE)

if(PROJECT_IS_TOP_LEVEL)
  include(debian.cmake)
endif()

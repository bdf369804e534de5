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
endfunction()

nncc_install(nncc_runtime ${libdir} $ORIGIN) # the folder of a GPU check has Jansson there
nncc_install(nncc_runtime_static ${libdir})
nncc_install(nncc-run bin $ORIGIN/../${libdir} $ORIGIN/../lib)
nncc_install(nncc-bench bin $ORIGIN/../${libdir} $ORIGIN/../lib)
if(NNCC_BUILD_COMPILER)
  nncc_install(nncc bin)
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/nncc DESTINATION include)

# pkg-config and find_package
set(system_libraries pthread dl)
list(TRANSFORM system_libraries PREPEND -l OUTPUT_VARIABLE system_flags)
list(JOIN system_flags " " system_flags)
configure_file(nncc.pc.in nncc.pc @ONLY)
configure_file(nncc-config.cmake.in nncc-config.cmake @ONLY)
write_basic_package_version_file(nncc-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nncc.pc DESTINATION ${libdir}/pkgconfig)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nncc-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/nncc-config-version.cmake
              nncc-add-model.cmake nncc-check-header.cmake DESTINATION ${libdir}/cmake/nncc)

# The Python module loads the library that is beside it.
set(module lib/python3/dist-packages/nncc)
file(RELATIVE_PATH module_to_library /${module} /${libdir}/${soname})
file(CREATE_LINK ${module_to_library} ${CMAKE_CURRENT_BINARY_DIR}/${soname} SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/python/nncc/ DESTINATION ${module} PATTERN __pycache__ EXCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${soname} DESTINATION ${module})

install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/nncc)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/models DESTINATION share/doc/nncc
        PATTERN __pycache__ EXCLUDE)

if(PROJECT_IS_TOP_LEVEL)
  include(debian.cmake)
endif()

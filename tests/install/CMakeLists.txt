if(NOT NNCC_INSTALL)
  return()
endif()

include(../python/suite.cmake)
nncc_find_python()
set(PYTHON_WITH_NUMPY ${python})
find_program(DPKG dpkg NO_CACHE)
find_program(DPKG_DEB dpkg-deb NO_CACHE)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps NO_CACHE)
find_program(FILE_PROGRAM file NO_CACHE)
find_program(NINJA_PROGRAM ninja NO_CACHE)

nncc_add_suite(install NEEDS nncc nncc-run nncc-bench nncc_runtime nncc_runtime_static)
get_directory_property(libdir DIRECTORY ${PROJECT_SOURCE_DIR}/cmake DEFINITION libdir)
target_compile_definitions(test_install PRIVATE LIBDIR="${libdir}" VERSION="${PROJECT_VERSION}"
                                                LLVM_CONFIG="${NNCC_LLVM_CONFIG}" PYTHON="${PYTHON_WITH_NUMPY}")
nncc_test_needs(install.deb DPKG DPKG_DEB DPKG_SHLIBDEPS FILE_PROGRAM)
nncc_test_needs(install.depfile NINJA_PROGRAM)
nncc_test_needs(install.python PYTHON_WITH_NUMPY)

# These test the packaging rather than the code, and an application cannot link a sanitized runtime as it is.
if(NNCC_SANITIZE)
  set_tests_properties(install.alone install.cmake install.deb install.fetch install.prefix install.python
                       PROPERTIES DISABLED ON)
endif()

# `cpack` makes a .deb. dpkg-shlibdeps finds the shared libraries that it depends on.
set(CPACK_PACKAGE_CONTACT "unspecified" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # and so runs ldconfig
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libjansson-dev)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, pkg-config, python3-numpy")

if(NNCC_BUILD_COMPILER)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | c-compiler, libc6-dev, binutils") # nncc runs cc and ar
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Turns a model written in C into a library whose functions each run a whole
training step. With the runtime, nncc-run, nncc-bench and a Python module.")
else()
  set(CPACK_PACKAGE_NAME nncc-runtime)
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runtime for the models that nncc compiles")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The libraries, nncc-run, nncc-bench and a Python module, without the compiler.")
  set(CPACK_DEBIAN_PACKAGE_CONFLICTS nncc)
endif()

# Naming the component leaves the build's install_manifest.txt, which may be root's, as it is.
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} nncc Unspecified /)

include(CPack)

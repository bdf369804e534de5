# Runs when NNCC_SELF_CONTAINED is installed. Copies the shared libraries that `programs` need into `private_folder`,
# but for those that come with a C compiler, and installs the licences of these libraries and of `static_archives`.
cmake_policy(VERSION 3.21)

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|nncc_runtime)\\.so")

# Under the soname alone: a wheel has no links, and would hold a copy for each.
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME soname)
  file(REAL_PATH "${library}" file)
  file(INSTALL DESTINATION "${CMAKE_INSTALL_PREFIX}/${private_folder}" TYPE FILE RENAME ${soname} FILES "${file}")
endforeach()

set(licences "${CMAKE_INSTALL_PREFIX}/share/doc/nncc/licences")
foreach(library IN LISTS libraries static_archives)
  file(REAL_PATH "${library}" file)
  string(REGEX REPLACE "^/usr/lib/" "/lib/" older_path "${file}") # by which dpkg knows some files
  execute_process(COMMAND dpkg-query --search "${file}" "${older_path}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  if(NOT EXISTS /usr/share/doc/${package}/copyright)
    message(WARNING "No Debian package has the licence of ${file}. Add it before you pass this build on.")
    continue()
  endif()
  file(REAL_PATH /usr/share/doc/${package}/copyright copyright)
  file(INSTALL DESTINATION "${licences}" TYPE FILE RENAME ${package}.txt FILES ${copyright})

  # Such a file only refers to the text of a common licence.
  file(READ ${copyright} text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[-.A-Za-z0-9]*[A-Za-z0-9]" references "${text}")
  list(REMOVE_DUPLICATES references)
  foreach(reference IN LISTS references)
    if(EXISTS ${reference})
      file(INSTALL ${reference} DESTINATION "${licences}/common-licenses" FOLLOW_SYMLINK_CHAIN)
    endif()
  endforeach()
endforeach()

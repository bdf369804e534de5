# A runtime for another platform goes beside this machine's, in lib/TRIPLE, where nncc and find_package look for it.
set(libraries nncc_runtime_static nncc_server)
if(NNCC_HAS_LIBRARIES)
  list(APPEND libraries nncc_runtime)
endif()
install(TARGETS ${libraries} DESTINATION lib/${NNCC_TRIPLE} COMPONENT cross)

# ./dev cross puts these there.
install(FILES ${PROJECT_BINARY_DIR}/lib/libjansson.a ${PROJECT_BINARY_DIR}/lib/libjansson.so.4
        DESTINATION lib/${NNCC_TRIPLE} COMPONENT cross OPTIONAL)

file(READ "${MODULE}" MODULE_IN_HEX HEX)
configure_file("${CMAKE_CURRENT_LIST_DIR}/cartpole.html" "${PAGE}" @ONLY)

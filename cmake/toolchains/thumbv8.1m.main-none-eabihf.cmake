set(CMAKE_SYSTEM_PROCESSOR cortex-m55)
include(${CMAKE_CURRENT_LIST_DIR}/cortex-m.cmake)

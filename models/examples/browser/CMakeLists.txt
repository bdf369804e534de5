# Makes cartpole.html, a page that needs no server, as the module is inside it.
nncc_add_model(ppo ../../ppo.c)
add_executable(page page.c)
target_link_libraries(page PRIVATE ppo)
target_link_options(page PRIVATE -mexec-model=reactor LINKER:--strip-all
                    LINKER:--export=start,--export=train,--export=is_solved,--export=move_cart)

set(page ${PROJECT_BINARY_DIR}/cartpole.html)
add_custom_command(OUTPUT ${page} DEPENDS page cartpole.html embed.cmake
                   COMMAND ${CMAKE_COMMAND} -DMODULE=$<TARGET_FILE:page> -DPAGE=${page}
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake VERBATIM)
add_custom_target(cartpole ALL DEPENDS ${page})

# For the boards that qemu has, which print by semihosting. The linker refuses more than 64 KB of flash or 32 KB of RAM.
nncc_add_model(friction friction.c)
add_executable(firmware main.c)
target_link_libraries(firmware PRIVATE friction)
target_compile_options(firmware PRIVATE -Os)
target_link_options(firmware PRIVATE --oslib=semihost --crt0=semihost -DPICOLIBC_INTEGER_PRINTF_SCANF
                    LINKER:--defsym=__flash=0,--defsym=__flash_size=64K,--gc-sections,-z,noexecstack
                    LINKER:--defsym=__ram=0x20000000,--defsym=__ram_size=32K)
set_target_properties(firmware PROPERTIES SUFFIX .elf RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

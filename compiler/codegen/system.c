#include "codegen/system.h"

// A library has no soname, so an application finds it again by the path that it was linked with.
const System linux_system = {.shared_extension = ".so",
                             .shared_flags =
                                 "-shared -nostartfiles -Wl,-Bsymbolic,-z,defs,-z,now,-z,noexecstack,--as-needed -lm",
                             .program_flags = "-lpthread -ldl -lm",
                             .program_extension = "",
                             .has_threads = true};

// A library has no entry point and no date, and so needs no other library and always has the same bytes.
const System windows_system = {.shared_extension = ".dll",
                               .shared_flags = "-shared -nostartfiles -static -Wl,--entry=0,--no-insert-timestamp",
                               .program_flags = "-static",
                               .program_extension = ".exe",
                               .has_threads = true,
                               .marks_imports = true};

const System wasi_system = {.program_flags = "", .program_extension = ".wasm"};

// A program reaches its host by semihosting, as under a debugger or an emulator.
const System bare_system = {
    .program_flags = "--specs=picolibc.specs --oslib=semihost --crt0=semihost -Wl,--gc-sections,-z,noexecstack -lm",
    .program_extension = ".elf",
    .has_flash = true};

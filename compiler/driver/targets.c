#include "driver/targets.h"

#include "target/cpu/x86/x86.h"
#include "target/nvptx/nvptx.h"

const Target *const targets[] = {&x86_target, &nvptx_target, NULL};

// The runtime and the simulator each declare the driver API for themselves. The C compiler holds both to cuda.h.
#include "support/shell.h"

// cuda.h makes a name that lacks its suffix into a macro for the name that has it, which is longer.
static const char PRELUDE[] =
    "#include \"" CUDA_H "\"\n"
    "#define SPELL(name) #name\n"
    "#define SAME_TYPE(name, type) _Static_assert(__builtin_types_compatible_p(name, type), \"type of \" #name);\n"
    "#define SAME_VALUE(name, value) _Static_assert((long)(name) == (value), \"value of \" #name);\n"
    "#define SAME_FUNCTION(spelling, name, parameters) SAME_TYPE(__typeof__(name), CUresult parameters) \\\n"
    "  _Static_assert(sizeof spelling == sizeof SPELL(name), \"suffix of \" spelling);\n"

    "#define TYPE(name, definition) SAME_TYPE(name, definition)\n"
    "#define RESULT(name, value, text) SAME_VALUE(name, value)\n"
    "#define CONSTANT(name, value) SAME_VALUE(name, value)\n"
    "#define CALL(name, implementation, rules, parameters, arguments) SAME_FUNCTION(#name, name, parameters)\n"

    "#define CUDA_CONSTANT(name, value) SAME_VALUE(name, value)\n"
    "#define CUDA_FUNCTION(name, parameters) SAME_FUNCTION(#name, name, parameters)\n";

#define RUNTIME_FOLDER SOURCE_DIR "/runtime/cuda"

static Outcome check(const char *declarations) {
  write_file("check.c", arena_format(test_arena(), "%s%s\n", PRELUDE, declarations));
  return RUN("cc", "-std=gnu11", "-fsyntax-only", "-I" RUNTIME_FOLDER, "check.c");
}

START_TEST(the_simulator_declares_what_cuda_h_does) {
  succeeded(check("#include \"" SOURCE_DIR "/tests/sim/api.def\""));
}

START_TEST(the_runtime_declares_what_cuda_h_does) { succeeded(check("#include \"driver.def\"")); }

// Gives each of the runtime's typedefs a second name, ours_NAME, beside that of cuda.h.
START_TEST(the_runtime_has_the_types_of_cuda_h) {
  Arena *arena = test_arena();
  const char *renames = "", *checks = "", *typedefs = "", *header = read_file(RUNTIME_FOLDER "/driver_types.h");
  int count = 0;
  for (const char *start = header; (start = strstr(start, "\ntypedef ")); start++) {
    const char *statement = arena_format(arena, "%.*s;", (int)strcspn(start, ";"), start);
    typedefs = arena_format(arena, "%s%s", typedefs, statement);
    for (const char *name = statement; (name = strstr(name, "CU")); name++) {
      int length = (int)strcspn(name, " ,;");
      if (name[length] == ' ') // the tag of a struct
        continue;
      renames = arena_format(arena, "%s#define %.*s ours_%.*s\n", renames, length, name, length, name);
      checks = arena_format(arena, "%s#undef %.*s\nSAME_TYPE(%.*s, ours_%.*s)\n", checks, length, name, length, name,
                            length, name);
      count++;
    }
  }
  ck_assert_int_ge(count, 10);
  succeeded(check(arena_format(arena, "%s%s\n%s", renames, typedefs, checks)));
}

static const char *const LAUNCH_CONFIGS[] = {RUNTIME_FOLDER "/launch_config.h",
                                             SOURCE_DIR "/tests/sim/launch_config.h"};

START_TEST(a_launch_is_configured_as_in_cuda_h) {
  succeeded(check(arena_format(
      test_arena(),
      "#include \"%s\"\n#include <stddef.h>\n"
      "#define SAME(type, field) SAME_VALUE(offsetof(CUlaunch##type, field), offsetof(Launch##type, field)) \\\n"
      "  SAME_VALUE(sizeof(CUlaunch##type), sizeof(Launch##type))\n"
      "SAME(Attribute, id) SAME(Attribute, value) SAME(Config, gridDimX) SAME(Config, gridDimY) SAME(Config, "
      "gridDimZ)\n"
      "SAME(Config, blockDimX) SAME(Config, blockDimY) SAME(Config, blockDimZ) SAME(Config, sharedMemBytes)\n"
      "SAME(Config, hStream) SAME(Config, attrs) SAME(Config, numAttrs)",
      LAUNCH_CONFIGS[_i])));
}

static const char *const MISTAKES[][2] = {
    {"CUDA_FUNCTION(cuMemAlloc, (CUdeviceptr *address, size_t bytes))", "suffix of cuMemAlloc"},
    {"CUDA_FUNCTION(cuMemAlloc_v2, (CUdeviceptr *address, unsigned bytes))", "type of "},
    {"CUDA_CONSTANT(CUDA_ERROR_NO_DEVICE, 101)", "value of CUDA_ERROR_NO_DEVICE"},
    {"TYPE(CUdeviceptr, unsigned)", "type of CUdeviceptr"},
};

START_TEST(a_wrong_declaration_is_noticed) {
  Outcome outcome = check(MISTAKES[_i][0]);
  ck_assert_int_ne(outcome.status, 0);
  expect_contains(outcome.err, MISTAKES[_i][1]);
}

void add_declarations_tests(TCase *tests) {
  tcase_add_test(tests, the_simulator_declares_what_cuda_h_does);
  tcase_add_test(tests, the_runtime_declares_what_cuda_h_does);
  tcase_add_test(tests, the_runtime_has_the_types_of_cuda_h);
  tcase_add_loop_test(tests, a_launch_is_configured_as_in_cuda_h, 0, COUNT_OF(LAUNCH_CONFIGS));
  tcase_add_loop_test(tests, a_wrong_declaration_is_noticed, 0, COUNT_OF(MISTAKES));
}

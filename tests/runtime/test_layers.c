// What the runtime's folders may use.
#include "support/shell.h"

#define RUNTIME SOURCE_DIR "/runtime"

START_TEST(the_core_and_one_back_end_take_a_step) {
  MUST_RUN(NNCC, SOURCE_DIR "/models/mlp_small.c", "-o", "mlp_small.a");
  write_file("app.c", "#include \"cpu/cpu.h\"\n"
                      "#include \"mlp_small.h\"\n"
                      "const BackendEntry backends[] = {{&cpu_backend, NULL}, {0}};\n"
                      "const Extension *const extensions[] = {NULL};\n"
                      "int main(void) {\n"
                      "  nncc_model *model;\n"
                      "  float x[2] = {1, 2}, logits[2] = {0};\n"
                      "  return nncc_create(&mlp_small_program, NULL, &model) ||\n"
                      "         mlp_small_predict(model, 1, x, logits) || logits[0] == 0;\n"
                      "}\n");
  MUST_RUN("bash", "-O", "extglob", "-c",
           "cc -D_GNU_SOURCE -I\"$1\"{/../include,,/platform/linux,/platform/x86} app.c mlp_small.a "
           "\"$1\"/{core/*,absent/ranks,cpu/!(fit),common/!(safetensors),platform/*,platform/{linux,posix,x86}/*}.c",
           "bash", RUNTIME);
  MUST_RUN("./a.out");
}
END_TEST

START_TEST(only_the_platform_includes_a_header_of_the_system) {
  Outcome found =
      RUN("grep", "-rP", "#include <(?!nncc/|jansson\\.h|(std[a-z]+|string|inttypes|math|float|limits)\\.h)",
          RUNTIME "/core", RUNTIME "/fit", RUNTIME "/checkpoint", RUNTIME "/cpu", RUNTIME "/cuda", RUNTIME "/common",
          RUNTIME "/ranks");
  ck_assert_str_eq(found.out, "");
  ck_assert_int_eq(found.status, 1); // no match, and no error
}
END_TEST

void add_layers_tests(TCase *tests) {
  tcase_add_test(tests, the_core_and_one_back_end_take_a_step);
  tcase_add_test(tests, only_the_platform_includes_a_header_of_the_system);
}

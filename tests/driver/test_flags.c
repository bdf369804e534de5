// The command line: spellings, defaults and mistakes.
#include "fixtures.h"

#include <stdlib.h>
#include <sys/stat.h>

START_TEST(help_and_version_need_no_model) {
  const char *help = MUST_RUN(NNCC, "--help");
  expect_contains(help, "-verify[=STEPS]");
  ck_assert_str_eq(MUST_RUN(NNCC, "-h"), help);
  expect_contains(MUST_RUN(NNCC, "--version"), "nncc 0.");
  expect_failure(RUN(NNCC), "no model file");
}

static const char *const spellings[][5] = {
    {"-o", "out.so", "-name", "net"},
    {"-o=out.so", "-name=net", "-target=x86", "-gemm=native"},
    {"--o", "out.so", "--name", "net"},
    {"--o=out.so", "--name=net", "--precision=f32", "--O0"},
    {"-name=other", "-o=other.a", "-name=net", "-o=out.so"},
};

START_TEST(every_spelling_works_and_the_last_flag_wins) {
  write_model("m.c", SCALING_MODEL);
  const char *const *words = spellings[_i];
  MUST_RUN(NNCC, words[0], words[1], "m.c", words[2], words[3]);
  ck_assert_str_eq(listing("."), "m.c out.h out.so ");
  ck_assert_float_eq(factor_of("out.so", "net"), 2);
}

static const struct {
  const char *flag, *message;
} mistakes[] = {
    {"-frobnicate", "unknown flag '-frobnicate'"},
    {"-", "unknown flag '-'"},
    {"-O3", "the levels are -O0 and -O2"},
    {"-o", "-o needs a value"},
    {"-o=", "-o needs a value"},
    {"-D", "-D needs a value"},
    {"-o=m.dll", "must end in .so, .a or .o"},
    {"-o=m.c", "must end in .so, .a or .o"},
    {"-o=absent/m.so", "cannot write absent/m.so: No such file"},
    {"-report=yes", "-report takes no value"},
    {"-target=amdgpu", "-target does not know 'amdgpu'; it takes: x86, nvptx"},
    {"-target=arm", "-target does not know 'arm'; it takes: x86"},
    {"-precision=f64", "does not know 'f64'"},
    {"-gemm=mkl", "it takes: auto, native, openblas, cublas"},
    {"-gemm=auto, native", "does not know 'auto, native'"},
    {"-check-numerics=1", "-check-numerics takes no value"},
    {"-scratch=lots", "-scratch takes a number of bytes, such as 65536, 64K, 700M or 1.5G, not 'lots'"},
    {"-scratch=-1", "-scratch takes a number of bytes"},
    {"-scratch=700MB", "-scratch takes a number of bytes"},
    {"-scratch=1.5", "-scratch takes a number of bytes"},
    {"-scratch=99999999999G", "-scratch takes a number of bytes"},
    {"-emit=object", "does not know 'object'"},
    {"-mcpu=pentium", "pentium"},
    {"-verify=0", "-verify takes a number of steps"},
    {"-verify=3x", "not '3x'"},
    {"-verify=99999999999999999999", "-verify takes a number of steps"},
    {"-timeout=-1", "-timeout takes a number of seconds"},
    {"-timeout=nan", "-timeout takes a number of seconds"},
    {"-name=my-net", "-name 'my-net' is not a C identifier"},
    {"-name=3d", "-name '3d' is not a C identifier"},
    {"-name=nncc", "the prefix nncc is reserved"},
    {"absent.c", "cannot read absent.c: No such file"},
    {"notes.txt", "'notes.txt' is not a model file"},
};

START_TEST(a_mistake_is_named_and_writes_nothing) {
  write_model("m.c", SCALING_MODEL);
  expect_failure(RUN(NNCC, "m.c", mistakes[_i].flag), mistakes[_i].message);
  ck_assert_str_eq(listing("."), "m.c ");
}

START_TEST(the_default_output_is_in_the_current_folder) {
  mkdir("models", 0700);
  write_model("models/net.c", SCALING_MODEL);
  ck_assert_str_eq(MUST_RUN(NNCC, "models/net.c"), "");
  ck_assert_str_eq(listing("."), "models net.h net.so ");
  ck_assert_float_eq(factor_of("net.so", "net"), 2);
}

START_TEST(macros_folders_and_more_files_reach_the_c_compiler) {
  mkdir("one", 0700);
  mkdir("two words", 0700);
  write_file("one/a.h", "#define C 100\n");
  write_file("two words/b.h", "int step(void);\n");
  // The C library has a `step` too.
  write_file("step.c", "#include <math.h>\nint step(void) { volatile double x = 1e6; return (int)sqrt(x); }\n");
  write_model("m.c", "#include <a.h>\n#include <b.h>\n#define FACTOR (A + B + C + D + step())\n" SCALING_FUNCTION);
  MUST_RUN(NNCC, "m.c", "-DA", "-D", "B=5 + 5", "-D=D=10000", "-Ione", "-I", "two words", "step.c");
  ck_assert_float_eq(factor_of("m.so", "m"), 11111);
}

START_TEST(cc_names_the_c_compiler) {
  write_model("m.c", "#ifndef __clang__\n#error not clang\n#endif\n" SCALING_MODEL);
  setenv("CC", "clang -DFACTOR=7", true);
  MUST_RUN(NNCC, "m.c");
  ck_assert_float_eq(factor_of("m.so", "m"), 7);
  setenv("CC", "absent-compiler", true);
  expect_failure(RUN(NNCC, "m.c"), "cannot run absent-compiler to compile m.c");
}

START_TEST(headers_are_found_under_any_prefix) {
  write_model("m.c", SCALING_MODEL);
  MUST_RUN("mkdir", "-p", "my prefix/bin");
  MUST_RUN("cp", NNCC, "my prefix/bin");
  MUST_RUN("ln", "-s", "my prefix/bin/nncc", "link");
  expect_failure(RUN("./link", "m.c"), "my prefix/include/nncc/model.h");
  MUST_RUN("cp", "-r", SOURCE_DIR "/include", "my prefix");
  MUST_RUN("./link", "m.c");
  ck_assert_float_eq(factor_of("m.so", "m"), 2);
}

void add_flags_tests(TCase *tests) {
  tcase_add_test(tests, help_and_version_need_no_model);
  tcase_add_loop_test(tests, every_spelling_works_and_the_last_flag_wins, 0, COUNT_OF(spellings));
  tcase_add_loop_test(tests, a_mistake_is_named_and_writes_nothing, 0, COUNT_OF(mistakes));
  tcase_add_test(tests, the_default_output_is_in_the_current_folder);
  tcase_add_test(tests, macros_folders_and_more_files_reach_the_c_compiler);
  tcase_add_test(tests, cc_names_the_c_compiler);
  tcase_add_test(tests, headers_are_found_under_any_prefix);
}

// Artifacts in real applications.
#include "fixtures.h"

#include <sys/stat.h>

// Valid C and C++. Learns y = 3x + 1.
static const char application[] = "#include \"line.h\"\n"
                                  "#include <stdio.h>\n"
                                  "int main(void) {\n"
                                  "  nncc_model *model;\n"
                                  "  float x[] = {-1, 0, 1}, y[] = {-2, 1, 4}, weight, bias;\n"
                                  "  if (nncc_create(&line_program, NULL, &model)) return 1;\n"
                                  "  for (int step = 0; step < 100; step++)\n"
                                  "    if (line_train(model, 3, x, y, NULL)) return 2;\n"
                                  "  nncc_get(model, \"fc.weight\", &weight, sizeof weight);\n"
                                  "  nncc_get(model, \"fc.bias\", &bias, sizeof bias);\n"
                                  "  printf(\"%.3f %.3f\", weight, bias);\n"
                                  "  nncc_close(model);\n"
                                  "}\n";

static const char *const artifacts[] = {"./line.so", "./line.a", "./line.o"};
static const char *const runtimes[] = {BUILD_DIR "/lib/libnncc_runtime.so", BUILD_DIR "/lib/libnncc_runtime.a"};

static const char *build_and_run(const char *compiler, const char *source, const char *first, const char *second,
                                 const char *runtime) {
  MUST_RUN(compiler, BUILD_FLAG, "-Wall", "-Werror", "-Wl,--fatal-warnings", "-I", SOURCE_DIR "/include", source, first,
           second, runtime, "-Wl,-rpath," BUILD_DIR "/lib", "-o", "app");
  return MUST_RUN("./app");
}

START_TEST(each_output_trains_in_c_and_cxx_with_either_runtime) {
  write_model("line.c", TRAINING_MODEL);
  MUST_RUN(NNCC, "line.c", "-o", artifacts[_i]);
  write_file("app.c", application);
  write_file("app.cpp", application);
  for (int r = 0; r < COUNT_OF(runtimes); r++) {
    ck_assert_str_eq(build_and_run("cc", "app.c", artifacts[_i], "-pthread", runtimes[r]), "3.000 1.000");
    ck_assert_str_eq(build_and_run("c++", "app.cpp", artifacts[_i], "-pthread", runtimes[r]), "3.000 1.000");
  }
}

static const char *const pairs[][2] = {{"a.a", "b.a"}, {"a.o", "b.o"}, {"./a.so", "./b.so"}};

START_TEST(two_artifacts_share_an_application) {
  write_model("m.c", SCALING_MODEL);
  MUST_RUN(NNCC, "m.c", "-name", "a", "-DFACTOR=3", "-o", pairs[_i][0]);
  MUST_RUN(NNCC, "m.c", "-name", "b", "-DFACTOR=5", "-o", pairs[_i][1]);
  write_file("app.c", "#include \"a.h\"\n#include \"b.h\"\n#include <stdio.h>\n"
                      "int main(void) {\n"
                      "  nncc_model *a, *b;\n"
                      "  float x = 1, y, z;\n"
                      "  if (nncc_create(&a_program, NULL, &a) || nncc_create(&b_program, NULL, &b)) return 1;\n"
                      "  if (a_run(a, &x, &y) || b_run(b, &y, &z)) return 2;\n"
                      "  printf(\"%g %g %d\", y, z, a_run(b, &x, &y) != NNCC_OK);\n"
                      "  nncc_close(a), nncc_close(b);\n"
                      "}\n");
  ck_assert_str_eq(build_and_run("cc", "app.c", pairs[_i][0], pairs[_i][1], runtimes[1]), "3 15 1");
}

START_TEST(the_gan_is_small_and_stands_alone) {
  MUST_RUN(NNCC, SOURCE_DIR "/models/gan.c");
  struct stat status;
  ck_assert_int_eq(stat("gan.so", &status), 0);
  ck_assert_int_lt(status.st_size, 300000);
  const char *dynamic = MUST_RUN("readelf", "--dynamic", "gan.so");
  for (const char *need = strstr(dynamic, "[lib"); need; need = strstr(need + 1, "[lib"))
    ck_assert_msg(strncmp(need, "[libc.so", strlen("[libc.so")) == 0, "gan.so needs %.30s", need);
  ck_assert_str_eq(MUST_RUN("nm", "-D", "--defined-only", "--format=just-symbols", "gan.so"),
                   "gan_program\ngan_sample\ngan_train_step\nnncc_artifact\n");
}

// Layers of different widths share no kernel, which makes enough code for several partitions.
START_TEST(a_large_model_is_compiled_in_partitions_to_one_library) {
  write_model("wide.c", "NN_FUNCTION(train) {\n"
                        "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(23), 50);\n"
                        "  for (int i = 0; i < 44; i++)\n"
                        "    x = nn_tanh(nn_linear(nn_name(\"fc%d\", i), x, 51 + i));\n"
                        "  nn_sgd(\"opt\", nn_mean(nn_square(x)), .lr = 0.01);\n"
                        "}\n");
  write_file("logging-cc", "#!/bin/sh\necho \"$@\" >> commands\nexec cc \"$@\"\n");
  ck_assert_int_eq(chmod("logging-cc", S_IRWXU), 0);
  MUST_RUN("env", "CC=./logging-cc", NNCC, "wide.c", "-verify", "-o", "first.so");
  expect_contains(read_file("commands"), "wide.o.1.o");
  ck_assert_str_eq(MUST_RUN("nm", "-D", "--defined-only", "--format=just-symbols", "first.so"),
                   "nncc_artifact\nwide_program\nwide_train\n");
  MUST_RUN(NNCC, "wide.c", "-o", "second.so");
  MUST_RUN("cmp", "first.so", "second.so");
}

void add_linking_tests(TCase *tests) {
  tcase_add_test(tests, a_large_model_is_compiled_in_partitions_to_one_library);
  tcase_add_loop_test(tests, each_output_trains_in_c_and_cxx_with_either_runtime, 0, COUNT_OF(artifacts));
  tcase_add_loop_test(tests, two_artifacts_share_an_application, 0, COUNT_OF(pairs));
  tcase_add_test(tests, the_gan_is_small_and_stands_alone);
}

// find_package(nncc) and nncc_add_model, from a prefix that has moved.
#include "project.h"

#include <unistd.h>

#define APP PROJECT_BUILD "/app"
#define COMPILING "Compiling model"

static const struct {
  const char *generator, *language, *source, *kind;
} projects[] = {
    {"Ninja", "CXX", "app.cpp", "STATIC"},
    {"Ninja", "C", "app.c", "SHARED"},
    {"Unix Makefiles", "CXX", "app.cpp", "SHARED"},
    {"Unix Makefiles", "C", "app.c", "STATIC"},
};

static void write_scaling_project(int i, int sign) {
  write_project(projects[i].language,
                arena_format(test_arena(),
                             "find_package(nncc " VERSION " REQUIRED)\n"
                             "nncc_add_model(scale scale.c offset.c %s INCLUDE_DIRECTORIES \"my headers\"\n"
                             "               DEFINES \"SIGN=(0 + %d)\")\n"
                             "add_executable(app %s)\n"
                             "target_compile_definitions(app PRIVATE SAVE)\n"
                             "target_link_libraries(app PRIVATE scale)\n",
                             projects[i].kind, sign, projects[i].source));
}

static void expect_one_rebuild(const char *printed) {
  expect_contains(build_project(), COMPILING);
  ck_assert_str_eq(MUST_RUN(APP), printed);
  const char *again = build_project();
  expect_lacks(again, COMPILING);
  expect_lacks(again, "Building");
  expect_lacks(again, "Linking");
}

START_TEST(an_application_follows_every_change_to_its_model) {
  install_and_move(BUILD_DIR);
  write_sources();
  write_scaling_project(_i, 1);
  succeeded(configure_project(projects[_i].generator));
  expect_one_rebuild("21");
  const char *libraries = MUST_RUN("ldd", APP);
  if (strcmp(projects[_i].kind, "SHARED") == 0)
    expect_contains(libraries, "libscale.so => ");
  else
    expect_lacks(libraries, "libnncc");

  set_factor(3);
  expect_one_rebuild("31");
  set_offset(4);
  expect_one_rebuild("34");
  write_scaling_project(_i, -1);
  expect_one_rebuild("26");
  write_file(PROJECT "/offset.c", "double offset(void) { return 7; }\n");
  expect_one_rebuild("37");

  ck_assert_int_eq(unlink(PROJECT "/my headers/offset.h"), 0);
  set_factor(5);
  expect_one_rebuild("57");
}
END_TEST

static void expect_stray_header(const char *library, const char *header) {
  MUST_RUN(PREFIX "/bin/nncc", SOURCE_DIR "/models/linreg.c", "-o", library);
  Outcome outcome = RUN("cmake", "--build", PROJECT_BUILD);
  ck_assert_int_ne(outcome.status, 0);
  expect_contains(arena_format(test_arena(), "%s%s", outcome.out, outcome.err),
                  arena_format(test_arena(), "%s is left from an earlier run of nncc", header));
  ck_assert_int_eq(unlink(header), 0);
}

START_TEST(a_header_from_an_earlier_run_stops_the_build) {
  install_and_move(BUILD_DIR);
  write_sources();
  MUST_RUN("mkdir", PROJECT "/model");
  MUST_RUN("mv", PROJECT "/scale.c", PROJECT "/offset.c", PROJECT "/model");
  write_project("C", "find_package(nncc REQUIRED)\n"
                     "nncc_add_model(scale model/scale.c model/offset.c INCLUDE_DIRECTORIES \"my headers\")\n"
                     "add_executable(app app.c)\n"
                     "target_link_libraries(app PRIVATE scale)\n");
  const char *generator = _i ? "Ninja" : "Unix Makefiles";
  succeeded(configure_project(generator));
  expect_stray_header(PROJECT "/scale.a", PROJECT "/scale.h");
  build_project();
  expect_stray_header(PROJECT "/model/scale.a", PROJECT "/model/scale.h");

  // Neither somebody's own header nor that of an in-source build is a stray one.
  write_file(PROJECT "/model/scale.h", "// The model's own.\n");
  MUST_RUN("cmake", "-S", PROJECT, "-B", PROJECT, "-G", generator,
           arena_format(test_arena(), "-DCMAKE_PREFIX_PATH=%s", absolute(PREFIX)));
  for (int build = 0; build < 2; build++)
    MUST_RUN("cmake", "--build", PROJECT);
  ck_assert_str_eq(MUST_RUN(PROJECT "/app"), "21");
}
END_TEST

START_TEST(a_static_model_brings_openblas_only_if_it_calls_it) {
  install_and_move(BUILD_DIR);
  write_sources();
  write_file(PROJECT "/scale.c",
             "#include <nncc/model.h>\n"
             "NN_FUNCTION(run) {\n"
             "  nn_tensor x = nn_add(nn_input(\"x\", NN_F32, 1), nn_param(\"w\", nn_zeros(N, N)));\n"
             "  nn_output(\"y\", nn_mean(nn_matmul(x, x)));\n"
             "}\n");
  for (int side = 2; side <= 64; side *= 32) {
    write_project("C", arena_format(test_arena(),
                                    "find_package(nncc REQUIRED)\n"
                                    "nncc_add_model(scale scale.c STATIC DEFINES N=%d FLAGS -gemm openblas)\n"
                                    "add_executable(app app.c)\ntarget_link_libraries(app PRIVATE scale)\n",
                                    side));
    succeeded(configure_project("Ninja"));
    build_project();
    ck_assert_str_eq(MUST_RUN(APP), arena_format(test_arena(), "%d", 100 * side));
    (side == 64 ? expect_contains : expect_lacks)(MUST_RUN("ldd", APP), "libopenblas");
  }
}
END_TEST

START_TEST(keywords_reach_the_compiler) {
  install_and_move(BUILD_DIR);
  MUST_RUN("mkdir", PROJECT);
  MUST_RUN("cp", SOURCE_DIR "/models/mlp_small.c", PROJECT "/m.c");
  write_project("C", "find_package(nncc REQUIRED)\n"
                     "find_package(nncc REQUIRED)\n"
                     "nncc_add_model(on-gpu m.c SHARED NAME net TARGET nvptx MCPU sm_75 sm_90 FLAGS -report)\n"
                     "set(BUILD_SHARED_LIBS ON)\n"
                     "nncc_add_model(in-halves m.c MCPU x86-64-v3 PRECISION f16)\n"
                     "add_custom_target(info ALL nncc::run info $<TARGET_FILE:in-halves>)\n"
                     "add_dependencies(info in-halves)\n");
  succeeded(configure_project("Ninja"));
  const char *printed = build_project();
  expect_contains(printed, "net for sm_90");
  expect_contains(printed, "in_halves");
  expect_contains(printed, "x86-64-v3");
  expect_contains(printed, "opt.loss_scale");
  expect_contains(read_file(PROJECT_BUILD "/on-gpu.nncc/libon-gpu.h"), "net_train_step");
  MUST_RUN("grep", "-q", "target sm_75", PROJECT_BUILD "/on-gpu.nncc/libon-gpu.so");
  MUST_RUN("grep", "-q", "target sm_90", PROJECT_BUILD "/on-gpu.nncc/libon-gpu.so");
}
END_TEST

static const struct {
  const char *line, *message;
} mistakes[] = {
    {"nncc_add_model(m SHARED)", "no model file"},
    {"nncc_add_model(m m.c STATIC SHARED)", "not both"},
    {"nncc_add_model(m m.c DEFINE X)", "'DEFINE' is neither a .c file nor a keyword"},
    {"nncc_add_model(m m.c PRECISION)", "PRECISION needs a value"},
    {"find_package(nncc 99 REQUIRED)", "version: " VERSION},
};

START_TEST(mistakes_are_named) {
  install_and_move(BUILD_DIR);
  MUST_RUN("mkdir", PROJECT);
  for (int i = 0; i < COUNT_OF(mistakes); i++) {
    write_project("C", arena_format(test_arena(), "find_package(nncc REQUIRED)\n%s\n", mistakes[i].line));
    Outcome outcome = configure_project("Ninja");
    ck_assert_int_eq(outcome.status, 1);
    expect_contains(outcome.err, mistakes[i].message);
  }
}
END_TEST

void add_cmake_tests(TCase *tests) {
  tcase_add_loop_test(tests, an_application_follows_every_change_to_its_model, 0, COUNT_OF(projects));
  tcase_add_loop_test(tests, a_header_from_an_earlier_run_stops_the_build, 0, 2);
  tcase_add_test(tests, a_static_model_brings_openblas_only_if_it_calls_it);
  tcase_add_test(tests, keywords_reach_the_compiler);
  tcase_add_test(tests, mistakes_are_named);
}

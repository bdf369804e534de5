// What `cmake --install` gives, after it has moved: the programs and pkg-config.
#include "project.h"

#include <stdlib.h>

START_TEST(the_programs_run_through_links_and_need_nothing_of_the_checkout) {
  install_and_move(BUILD_DIR);
  const char *const programs[] = {"nncc", "nncc-run", "nncc-bench"};
  for (int i = 0; i < COUNT_OF(programs); i++) {
    const char *link = arena_format(test_arena(), "./%s", programs[i]);
    MUST_RUN("ln", "-s", arena_format(test_arena(), PREFIX "/bin/%s", programs[i]), link);
    ck_assert_str_eq(MUST_RUN(link, "--version"), arena_format(test_arena(), "%s " VERSION "\n", programs[i]));
    expect_contains(MUST_RUN(link, "--help"), arena_format(test_arena(), "usage: %s ", programs[i]));
    expect_lacks(MUST_RUN("readelf", "--dynamic", link), BUILD_DIR "/");
  }
  expect_contains(MUST_RUN("ldd", PREFIX "/bin/nncc-run"), PREFIX "/bin/../" LIBDIR "/libnncc_runtime.so.2");
  ck_assert_str_eq(RUN("grep", "-rlIF", "-e", SOURCE_DIR "/", "-e", BUILD_DIR "/", PREFIX "/" LIBDIR).out, "");

  MUST_RUN("./nncc", PREFIX "/share/doc/nncc/models/linreg.c", "-depfile", "linreg.d");
  expect_contains(read_file("linreg.d"), "prefix/include/nncc/model.h");
  expect_contains(MUST_RUN("./nncc-run", "info", "linreg.so"), "train_step");
  expect_contains(read_file(PREFIX "/share/doc/nncc/docs/install.md"), "nncc_add_model");
}
END_TEST

// pkg-config escapes spaces for a shell that reads its output again, as Make's does.
static const char *link_and_run(const char *flags) {
  MUST_RUN("sh", "-c", arena_format(test_arena(), "eval \"cc -I. '" PROJECT "/app.c' scale.a -o app %s\"", flags));
  return MUST_RUN("./app");
}

START_TEST(a_c_application_links_through_pkg_config) {
  install_and_move(BUILD_DIR);
  write_sources();
  MUST_RUN(PREFIX "/bin/nncc", PROJECT "/scale.c", PROJECT "/offset.c", "-I" PROJECT "/my headers", "-o", "scale.a");
  setenv("PKG_CONFIG_PATH", absolute(PREFIX "/" LIBDIR "/pkgconfig"), 1);
  ck_assert_str_eq(MUST_RUN("pkg-config", "--modversion", "nncc"), VERSION "\n");

  ck_assert_str_eq(
      link_and_run("-DSAVE $(pkg-config --cflags --libs nncc) -Wl,-rpath,$(pkg-config --variable=libdir nncc)"), "21");
  expect_contains(MUST_RUN("ldd", "app"), PREFIX);

  ck_assert_str_eq(link_and_run("$(pkg-config --cflags nncc) $(pkg-config --variable=archive nncc)"), "21");
  ck_assert_str_eq(link_and_run("-DSAVE $(pkg-config --variable=archive nncc) -Wl,--as-needed "
                                "$(pkg-config --static --cflags --libs nncc)"),
                   "21");
  expect_lacks(MUST_RUN("ldd", "app"), "libnncc");
  ck_assert_str_eq(link_and_run("-DSAVE -static $(pkg-config --static --cflags --libs nncc)"), "21");
}
END_TEST

START_TEST(dev_knows_the_version) {
  ck_assert_str_eq(MUST_RUN(SOURCE_DIR "/dev", "--version"), "nncc " VERSION "\n");
  expect_contains(MUST_RUN(SOURCE_DIR "/dev", "--help"), "usage: ./dev");
}
END_TEST

void add_prefix_tests(TCase *tests) {
  tcase_add_test(tests, the_programs_run_through_links_and_need_nothing_of_the_checkout);
  tcase_add_test(tests, a_c_application_links_through_pkg_config);
  tcase_add_test(tests, dev_knows_the_version);
}

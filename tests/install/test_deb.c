// The package that cpack makes, unpacked into the test's folder.
#include "project.h"

#define DEB "nncc_" VERSION "_amd64.deb"

START_TEST(the_package_has_everything_and_names_what_it_needs) {
  MUST_RUN("cpack", "--config", BUILD_DIR "/CPackConfig.cmake", "-B", absolute("."));
  ck_assert_str_eq(MUST_RUN("dpkg-deb", "--field", DEB, "Package", "Version"), "Package: nncc\nVersion: " VERSION "\n");
  const char *depends = MUST_RUN("dpkg-deb", "--field", DEB, "Depends");
  const char *const needed[] = {"c-compiler",  "libc6-dev", "libc6 ", "libjansson4", "libllvm",
                                "libopenblas", "zlib1g",    "libzip", "libicu"};
  for (int i = 0; i < COUNT_OF(needed); i++)
    expect_contains(depends, needed[i]);
  expect_lacks(depends, "nncc");
  expect_contains(MUST_RUN("dpkg-deb", "--info", DEB, "postinst"), "ldconfig");

  MUST_RUN("dpkg-deb", "--extract", DEB, "root");
  install_and_move(BUILD_DIR);
  ck_assert_str_eq(MUST_RUN("ls", "root"), "usr\n");
  ck_assert_str_eq(MUST_RUN("env", "-C", "root/usr", "ls", "-R"), MUST_RUN("env", "-C", PREFIX, "ls", "-R"));
  ck_assert_str_eq(MUST_RUN("find", "root", "-xtype", "l"), ""); // no link leads nowhere

  MUST_RUN("root/usr/bin/nncc", "root/usr/share/doc/nncc/models/linreg.c");
  expect_contains(MUST_RUN("root/usr/bin/nncc-run", "info", "linreg.so"), "train_step");
}
END_TEST

void add_deb_tests(TCase *tests) { tcase_add_test(tests, the_package_has_everything_and_names_what_it_needs); }

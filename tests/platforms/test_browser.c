// The example page, in headless Chromium. It leaves its picture in the build folder, as cartpole.png.
#include "project.h"

#include "driver/files.h"

START_TEST(the_page_learns_to_balance_the_pole) {
  build_project(tested_platform(), SOURCE_DIR "/models/examples", "there");
  const char *page = arena_format(test_arena(), "file://%s", absolute_path(test_arena(), "there/cartpole.html"));
  const char *document =
      MUST_RUN("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir=profile",
               "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking", "--window-size=760,800",
               "--virtual-time-budget=8000", "--dump-dom", "--screenshot=" BUILD_DIR "/cartpole.png", page);
  const char *status = strstr(document, "<span id=\"status\">");
  ck_assert_ptr_nonnull(status);
  expect_contains(arena_format(test_arena(), "%.200s", status), "\">Solved after ");
}

void add_browser_tests(TCase *tests) { tcase_add_test(tests, the_page_learns_to_balance_the_pole); }

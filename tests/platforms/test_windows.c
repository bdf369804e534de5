// DLLs, the header under MSVC's rules, and checkpoints that outlast a kill.
#include "project.h"

START_TEST(a_dll_is_linked_or_opened_and_other_files_are_refused) {
  build_project(tested_platform(), FIXTURES, "there");
  MUST_RUN("cp", "there/shared_net.nncc/libshared_net.dll", "prefix/lib/x86_64-w64-mingw32/libnncc_runtime.dll",
           "there");
  MUST_RUN(NNCC, FIXTURES "/net.c", "-target", "x86_64-w64-mingw32");
  MUST_RUN(NNCC, FIXTURES "/net.c");
  MUST_RUN("sh", "-c", "head -c 2000 net.dll >cut.dll");
  const char *report =
      MUST_RUN_THERE("there/opener", "net.dll", "net.so", "cut.dll", "there/libnncc_runtime.dll", "none.dll");
  expect_contains(report, "0 drew;0 drew;5 net.so is not a library for x86-64 Windows, but for x86-64 Linux");
  expect_contains(report, "4 cut.dll is not a whole DLL");
  expect_contains(report, "4 there/libnncc_runtime.dll is not an nncc artifact");
  expect_contains(report, "3 cannot open none.dll");
}

// Its kernels are compiled in several partitions.
START_TEST(a_large_dll_exports_only_its_interface) {
  MUST_RUN(NNCC, SOURCE_DIR "/models/resnet.c", "-target", "x86_64-w64-mingw32");
  const char *exports = MUST_RUN("sh", "-c", "llvm-readobj-19 --coff-exports resnet.dll | sed -n 's/  Name: //p'");
  ck_assert_str_eq(exports, "nncc_artifact\nresnet_eval_step\nresnet_predict\nresnet_program\nresnet_train_step\n");
  ck_assert_ptr_null(strstr(MUST_RUN("llvm-readobj-19", "--coff-imports", "resnet.dll"), "Import {"));
}

START_TEST(the_header_suits_msvc) {
  write_file("m.c",
             "#include <nncc/model.h>\nNN_FUNCTION(run) { nn_output(\"far\", nn_input(\"near\", NN_F32, 1)); }\n");
  MUST_RUN(NNCC, "m.c", "-target", "x86_64-w64-mingw32");
  write_file("app.c", "#define near 1\n#define far 1\n#include \"m.h\"\n"
                      "int create(nncc_model **model) {\n"
                      "  nncc_options options = NNCC_OPTIONS_INIT;\n"
                      "  return nncc_create(&m_program, &options, model);\n"
                      "}\n");
  MUST_RUN("clang-19", "--target=x86_64-pc-windows-msvc", "-ffreestanding", "-Wall", "-Wextra", "-Werror", "-x",
           _i ? "c++" : "c", "-I" SOURCE_DIR "/include", "-c", "app.c", "-o", "app.obj");
  expect_contains(MUST_RUN("llvm-nm-19", "app.obj"), "__imp_m_program");
}

START_TEST(a_kill_during_saves_leaves_a_whole_checkpoint) {
  build_project(tested_platform(), FIXTURES, "there");
  MUST_RUN("mkdir", "runs");
  MUST_RUN_THERE("there/application", "none", "runs/net");
  for (int kills = 0; kills < 4; kills++) {
    MUST_RUN("sh", "-c",
             "touch mark; wine there/application.exe forever runs/net & "
             "until [ runs/net -nt mark ]; do sleep 0.01; done; kill -9 $!; wait");
    MUST_RUN_THERE("there/application", "runs/net", "copy");
  }
}

START_TEST(the_examples_build) { build_project(tested_platform(), SOURCE_DIR "/models/examples", "there"); }

void add_windows_tests(TCase *tests) {
  tcase_add_test(tests, the_examples_build);
  tcase_add_test(tests, a_dll_is_linked_or_opened_and_other_files_are_refused);
  tcase_add_test(tests, a_large_dll_exports_only_its_interface);
  tcase_add_loop_test(tests, the_header_suits_msvc, 0, 2);
  tcase_add_test(tests, a_kill_during_saves_leaves_a_whole_checkpoint);
}

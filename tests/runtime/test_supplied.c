// Instances in memory that the application supplies.
#include "handmade.h"
#include "support/small_models.h"

#include <glob.h>
#include <stdlib.h>

enum { ROOM = 1 << 16 };
static _Alignas(NNCC_MEMORY_ALIGNMENT) char memory[ROOM];

static size_t bytes_for(const nncc_program *program, int threads) {
  size_t bytes = 0;
  expect_ok(nncc_memory_bytes(program, threads, &bytes));
  ck_assert_uint_lt(bytes, ROOM);
  return bytes;
}

static nncc_options supplying(void *start, size_t bytes, int threads) {
  return (nncc_options){.size = sizeof(nncc_options), .threads = threads, .memory = start, .memory_bytes = bytes};
}

static void expect_needs(const nncc_program *program, nncc_options options, const char *cause, size_t bytes) {
  nncc_model *model = NULL;
  expect_refused(nncc_create(program, &options, &model), NNCC_ERROR_ARGUMENT, cause);
  expect_contains(nncc_error(), arena_format(test_arena(), "needs %zu bytes, aligned to 64", bytes));
  ck_assert_ptr_null(model);
}

START_TEST(unfit_memory_is_refused_with_the_size_that_is_needed) {
  const nncc_program *program = &new_toy(do_nothing)->program;
  size_t one = bytes_for(program, 1), two = bytes_for(program, 2);
  expect_needs(program, supplying(memory, one - 1, 0), "options.memory_bytes is", one);
  expect_needs(program, supplying(memory, 0, 1), "options.memory_bytes is 0", one);
  expect_needs(program, supplying(memory, two - 1, 2), "with 2 threads", two);
  expect_needs(program, supplying(memory + 8, one, 1), "misaligned by 8", one);
  expect_needs(program, supplying(NULL, one, 1), "options.memory is NULL", one);
  for (int at = 0; at < ROOM; at++)
    if (memory[at])
      ck_abort_msg("byte %d was written", at);
}
END_TEST

START_TEST(by_default_no_more_threads_start_than_fit) {
  Toy *toy = new_toy(do_nothing);
  toy->variant.workspace_bytes = 4096;
  setenv("NNCC_THREADS", "3", 1);
  for (int room = 1; room <= 4; room++) {
    nncc_options options = supplying(memory, bytes_for(&toy->program, room), 0);
    nncc_model *model = NULL;
    expect_ok(nncc_create(&toy->program, &options, &model));
    ck_assert_int_eq(nncc_info(model)->threads, room < 3 ? room : 3);
    nncc_close(model);
  }
}
END_TEST

START_TEST(the_size_covers_a_variant_that_cannot_run_here) {
  Toy *toy = new_toy(do_nothing);
  size_t alone = bytes_for(&toy->program, 1);
  nncc_abi_variant other = toy->variant;
  other.features = "unheard-of";
  other.state_bytes += 1024;
  toy->variants[toy->program.variant_count++] = &other;
  expect_needs(&toy->program, supplying(memory, alone, 1), "options.memory_bytes is", alone + 1024);
}
END_TEST

START_TEST(an_artifact_is_measured_and_opened) {
  MUST_RUN(NNCC, SOURCE_DIR "/models/linreg.c", "-o", "model.so");
  size_t bytes = 1;
  expect_refused(nncc_artifact_memory_bytes("model.so", 0, &bytes), NNCC_ERROR_ARGUMENT, "from 1 to 1024");
  expect_refused(nncc_artifact_memory_bytes("absent.so", 1, &bytes), NNCC_ERROR_FILE, "absent.so");
  ck_assert_uint_eq(bytes, 0);
  expect_ok(nncc_artifact_memory_bytes("model.so", 1, &bytes));
  ck_assert_uint_lt(bytes, ROOM);
  nncc_options options = supplying(memory, bytes, 1);
  nncc_model *model = NULL;
  expect_ok(nncc_open("model.so", &options, &model));
  ck_assert((char *)model >= memory && (char *)model < memory + bytes);
  nncc_close(model);
}
END_TEST

START_TEST(a_program_for_a_gpu_takes_no_memory) {
  MUST_RUN(NNCC, SOURCE_DIR "/models/linreg.c", "-target", "nvptx", "-o", "model.so");
  ck_assert_ptr_null(strstr(read_file("model.h"), "MEMORY_BYTES"));
  nncc_options options = supplying(memory, ROOM, 1);
  nncc_model *model = NULL;
  expect_refused(nncc_open("model.so", &options, &model), NNCC_ERROR_UNSUPPORTED, "compiled for a GPU");
}
END_TEST

static void expect_no_allocator(const char *model, const char *flag) {
  MUST_RUN(NNCC, model, "-name", "model", flag, "-mcpu", "x86-64-v3,x86-64-v4", "-o", "model.a");
  write_file("memory.c",
             "#include \"model.h\"\n"
             "_Alignas(MODEL_MEMORY_ALIGNMENT) char memory[MODEL_MEMORY_BYTES + 2 * MODEL_THREAD_MEMORY_BYTES];\n"
             "const size_t bytes_for_one = MODEL_MEMORY_BYTES, bytes_for_three = sizeof memory;\n");
  MUST_RUN("cc", SANITIZE_FLAG, "memory.c", "-I", SOURCE_DIR "/include",
           SOURCE_DIR "/tests/runtime/fixtures/no_allocator.c", "model.a", BUILD_DIR "/lib/libnncc_runtime.a");
  MUST_RUN("./a.out");
}

static glob_t models;

START_TEST(every_model_runs_in_what_its_header_names_with_no_allocator) {
  const char *file = strrchr(models.gl_pathv[_i], '/') + 1;
  expect_no_allocator(small_model(arena_format(test_arena(), "%.*s", (int)strcspn(file, "."), file)), "-O2");
}
END_TEST

START_TEST(so_does_one_with_a_loss_scaler) { expect_no_allocator(SOURCE_DIR "/models/mlp_small.c", "-precision=f16"); }
END_TEST

START_TEST(so_does_one_with_weights_in_8_bits) { expect_no_allocator(SOURCE_DIR "/models/lora.c", "-frozen=i8"); }
END_TEST

void add_supplied_tests(TCase *tests) {
  tcase_add_test(tests, unfit_memory_is_refused_with_the_size_that_is_needed);
  tcase_add_test(tests, by_default_no_more_threads_start_than_fit);
  tcase_add_test(tests, the_size_covers_a_variant_that_cannot_run_here);
  tcase_add_test(tests, an_artifact_is_measured_and_opened);
  tcase_add_test(tests, a_program_for_a_gpu_takes_no_memory);
  if (glob(SOURCE_DIR "/models/*.c", 0, NULL, &models) != 0)
    abort();
  tcase_add_loop_test(tests, every_model_runs_in_what_its_header_names_with_no_allocator, 0, (int)models.gl_pathc);
  tcase_add_test(tests, so_does_one_with_a_loss_scaler);
  tcase_add_test(tests, so_does_one_with_weights_in_8_bits);
}

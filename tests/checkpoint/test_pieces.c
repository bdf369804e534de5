// Variables that are too large to cross in one piece: their values, the memory that they take, and files that change.
#include "common.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SLABS = 2, HEIGHT = 700, WIDTH = 800, CUBE = SLABS * HEIGHT * WIDTH, LONG = 3 << 20, MEGABYTE = 1 << 20 };

static const float *count_from(float first, int count) {
  float *values = NEW_ARRAY(test_arena(), float, count);
  for (int i = 0; i < count; i++)
    values[i] = first + (float)i;
  return values;
}

static bool holds(nncc_model *model, const float *values, int count) {
  float *found = NEW_ARRAY(test_arena(), float, count);
  expect_ok(nncc_get(model, "w", found, count * sizeof *found));
  return are_same((Bytes){(char *)found, count * sizeof *found}, (Bytes){(const char *)values, count * sizeof *found});
}

// An instance whose runtime believes that w has these strides, while its code outputs the state in row-major order.
static nncc_model *open_with_strides(const char *target, const int64_t *strides) {
  Arena *arena = test_arena();
  write_file("cube.c", "#include <nncc/model.h>\n"
                       "NN_FUNCTION(f) { nn_output(\"raw\", nn_state(\"w\", nn_zeros(2, 700, 800))); }\n");
  MUST_RUN(NNCC, "cube.c", "-target", target);
  nncc_program *program = arena_copy(arena, dlsym(dlopen("./cube.so", RTLD_NOW), "cube_program"), sizeof *program);
  const nncc_abi_variant **variants = NEW_ARRAY(arena, const nncc_abi_variant *, program->variant_count);
  int w = program->seed_variable == 0;
  for (int v = 0; v < program->variant_count; v++) {
    nncc_abi_variant *variant = arena_copy(arena, program->variants[v], sizeof *variant);
    nncc_abi_placement **placements =
        (nncc_abi_placement **)arena_copy(arena, (void *)variant->placements, program->variable_count * sizeof(void *));
    placements[w] = arena_copy(arena, placements[w], sizeof **placements);
    memcpy(placements[w]->strides, strides, 3 * sizeof *strides);
    variant->placements = (const nncc_abi_placement *const *)placements;
    variants[v] = variant;
  }
  program->variants = variants;
  nncc_model *model = NULL;
  expect_ok(nncc_create(program, NULL, &model));
  return close_later(model);
}

START_TEST(pieces_find_their_places_in_any_layout) {
  static const int64_t layouts[][3] = {{1, SLABS, (int64_t)SLABS * HEIGHT}, {HEIGHT, 1, (int64_t)SLABS * HEIGHT}};
  const int64_t *strides = layouts[_i % 2];
  nncc_model *model = open_with_strides(_i < 2 ? "x86" : "nvptx", strides);
  const float *values = count_from(0, CUBE);
  expect_ok(nncc_set(model, "w", values, CUBE * sizeof *values));
  expect_ok(nncc_save(model, FILE_NAME));
  ck_assert(are_same(read_bytes(FILE_NAME), snapshot(model)));
  expect_ok(nncc_set(model, "w", count_from(1, CUBE), CUBE * sizeof *values));
  expect_ok(nncc_load(model, FILE_NAME, 0));
  ck_assert(holds(model, values, CUBE));

  float *raw = NEW_ARRAY(test_arena(), float, CUBE);
  expect_ok(nncc_call(model, "f", 0, NOTHING, OUTPUTS(raw)));
  int wrong = 0;
  for (int i = 0; i < CUBE; i++)
    wrong +=
        raw[i / WIDTH / HEIGHT * strides[0] + i / WIDTH % HEIGHT * strides[1] + i % WIDTH * strides[2]] != (float)i;
  ck_assert_int_eq(wrong, 0);
}

// Saves a vector that counts from 0, and then makes it count from 1.
static nncc_model *save_long_vector(void) {
  nncc_model *model = create_vector(NNCC_F32, LONG);
  expect_ok(nncc_set(model, "w", count_from(0, LONG), LONG * sizeof(float)));
  expect_ok(nncc_save(model, FILE_NAME));
  expect_ok(nncc_set(model, "w", count_from(1, LONG), LONG * sizeof(float)));
  return model;
}

START_TEST(saving_loading_and_copying_take_a_few_megabytes) {
  nncc_model *model = save_long_vector(), *other = create_vector(NNCC_F32, LONG);
  allocated_bytes = 0;
  expect_ok(nncc_load(model, FILE_NAME, 0));
  ck_assert_uint_le(allocated_bytes, 6UL * MEGABYTE + 65536);
  allocated_bytes = 0;
  expect_ok(nncc_save(model, FILE_NAME));
  expect_ok(nncc_copy(other, model, NULL));
  ck_assert_uint_le(allocated_bytes, 4UL * MEGABYTE + 65536);
  ck_assert(holds(other, count_from(0, LONG), LONG));
}

// Keeps the time of the last change, as a coarse clock would.
static void spoil_last_byte(void) {
  struct stat status;
  int file = open(FILE_NAME, O_WRONLY);
  ck_assert(file >= 0 && fstat(file, &status) == 0 && pwrite(file, "\x7f", 1, status.st_size - 1) == 1);
  ck_assert(futimens(file, (struct timespec[]){status.st_atim, status.st_mtim}) == 0 && close(file) == 0);
}

static void cut_short(void) { ck_assert_int_eq(truncate(FILE_NAME, 8L * MEGABYTE), 0); }

START_TEST(damage_in_the_last_piece_changes_nothing) {
  nncc_model *model = save_long_vector();
  spoil_last_byte();
  expect_refused(nncc_load(model, FILE_NAME, 0), NNCC_ERROR_FORMAT, "w does not match its checksum");
  ck_assert(holds(model, count_from(1, LONG), LONG));
}

// The file changes after the read that brings the total to so many bytes.
static size_t bytes_until_change;
static void (*change)(void);

static void change_in_time(size_t bytes) {
  if (bytes_until_change > 0 && bytes >= bytes_until_change)
    change();
  bytes_until_change -= bytes < bytes_until_change ? bytes : bytes_until_change;
}

static nncc_status load_changing_file(nncc_model *model, size_t bytes, void (*how)(void)) {
  bytes_until_change = bytes, change = how, after_read = change_in_time;
  return nncc_load(model, FILE_NAME, 0);
}

START_TEST(a_file_that_changes_between_the_passes_changes_nothing) {
  nncc_model *model = save_long_vector();
  expect_refused(load_changing_file(model, read_bytes(FILE_NAME).count, cut_short), NNCC_ERROR_FORMAT,
                 "changed while it was being read");
  ck_assert(holds(model, count_from(1, LONG), LONG));
}

START_TEST(a_half_loaded_instance_is_neither_run_nor_saved) {
  nncc_model *model = save_long_vector();
  Bytes good = read_bytes(FILE_NAME);
  expect_refused(load_changing_file(model, good.count + 1, _i ? cut_short : spoil_last_byte), NNCC_ERROR_FORMAT,
                 "while it was being read; some variables had been stored");
  write_bytes(FILE_NAME, good);
  expect_refused(nncc_call(model, "f", 1, NOTHING, NOTHING), NNCC_ERROR_FORMAT, "a load failed half way");
  expect_refused(nncc_save(model, FILE_NAME), NNCC_ERROR_FORMAT, "a load failed half way");
  expect_refused(nncc_copy(create_vector(NNCC_F32, LONG), model, NULL), NNCC_ERROR_FORMAT, "a load failed half way");
  expect_ok(_i ? nncc_reset(model, 0) : nncc_load(model, FILE_NAME, 0));
  expect_ok(nncc_call(model, "f", 1, NOTHING, NOTHING));
  ck_assert(holds(model, _i ? NEW_ARRAY(test_arena(), float, LONG) : count_from(0, LONG), LONG));
}

void add_pieces_tests(TCase *tests) {
  add_closing_fixture(tests);
  tcase_add_loop_test(tests, pieces_find_their_places_in_any_layout, 0, 4);
  tcase_add_test(tests, saving_loading_and_copying_take_a_few_megabytes);
  tcase_add_test(tests, damage_in_the_last_piece_changes_nothing);
  tcase_add_test(tests, a_file_that_changes_between_the_passes_changes_nothing);
  tcase_add_loop_test(tests, a_half_loaded_instance_is_neither_run_nor_saved, 0, 2);
}

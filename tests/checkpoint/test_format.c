// What a file holds, and what is refused.
#include "common.h"

#include <jansson.h>
#include <stdlib.h>
#include <sys/stat.h>

#define ENTRY(name, type, shape, offsets)                                                                              \
  "'" name "':{'dtype':'" type "','shape':[" shape "],'data_offsets':[" offsets "]}"
#define W ENTRY("w", "F32", "2", "0,8")
#define WITH_METADATA(pairs) "{'__metadata__':{" pairs "}," W "}"

static const float pair[8] = {1.5F, -2};

static void expect_unloadable(nncc_model *model, Bytes file, nncc_status status, const char *reason) {
  Bytes before = snapshot(model);
  write_bytes(FILE_NAME, file);
  expect_refused(nncc_load(model, FILE_NAME, 0), status, reason);
  expect_contains(nncc_error(), FILE_NAME);
  expect_refused(nncc_load_memory(model, file.data, file.count, 0), status, reason);
  ck_assert(are_same(snapshot(model), before));
}

START_TEST(a_checkpoint_is_these_bytes) {
  nncc_model *model = create_vector(NNCC_F32, 2);
  expect_ok(nncc_reseed(model, 7));
  expect_ok(nncc_set(model, "w", pair, 2 * sizeof(float)));
  expect_ok(nncc_save(model, FILE_NAME));
  const struct {
    int64_t seed;
    float w[2];
  } data = {7, {1.5F, -2}};
  const char *header = "{'__metadata__':{'format':'pt','nncc.version':'2','nncc.shuffled_epochs':'0',"
                       "'nncc.optimizers':'{}','nncc.checksums':"
                       "'{\\'__metadata__\\':\\'ecc5f028\\',\\'seed\\':\\'da77fc3e\\',\\'w\\':\\'502cfa6e\\'}'},"
                       "'seed':{'dtype':'I64','shape':[],'data_offsets':[0,8]},"
                       "'w':{'dtype':'F32','shape':[2],'data_offsets':[8,16]}}";
  int padding = (int)(-strlen(header) % 8);
  Bytes wanted = make_file(arena_format(test_arena(), "%s%*s", header, padding, ""), &data, sizeof data);
  ck_assert(are_same(read_bytes(FILE_NAME), wanted));
  ck_assert(are_same(snapshot(model), wanted));
}
END_TEST

static const struct {
  const char *header;
  size_t bytes;
  const char *reason;
} damaged[] = {
    {"", 0, "damaged, or not a safetensors file"},
    {"[]", 0, "not a JSON object"},
    {"{" W, 8, "of its header"},
    {"{" W "} x", 8, "of its header"},
    {"{" W "," W "}", 8, "duplicate object key"},
    {"{'w':3}", 0, "w has no dtype"},
    {"{'w':{'dtype':'F32'}}", 0, "w has no shape"},
    {"{" ENTRY("w", "F32", "-2", "0,8") "}", 8, "dimension 0 of tensor w is not a size"},
    {"{" ENTRY("w", "F32", "2.0", "0,8") "}", 8, "dimension 0 of tensor w is not a size"},
    {"{" ENTRY("w", "F32", "4294967296,4294967296", "0,0") "}", 0, "past the limit of 281474976710656 elements"},
    {"{" ENTRY("w", "F32", "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,2", "0,8") "}", 8, "17 dimensions; the limit is 16"},
    {"{" ENTRY("w", "F32", "2", "8,0") "}", 8, "not a start and an end"},
    {"{" ENTRY("w", "F32", "2", "-8,0") "}", 8, "not a start and an end"},
    {"{" ENTRY("w", "F32", "2", "0,8,8") "}", 8, "not a start and an end"},
    {"{" ENTRY("w", "F32", "2", "0,12") "}", 12, "w has 12 bytes, but its type and shape take 8"},
    {"{" ENTRY("w", "F32", "2", "4,12") "}", 12, "4 bytes before tensor w belong to no tensor"},
    {"{" W "," ENTRY("b", "U8", "8", "4,12") "}", 12, "tensor b overlaps tensor w"},
    {"{" W "," ENTRY("b", "F4", "2", "8,9223372036854775807") "}", 8, "truncated"},
    {"{" W "}", 9, "its last 1 bytes belong to no tensor"},
    {"{'__metadata__':[]," W "}", 8, "__metadata__ is not a JSON object"},
    {WITH_METADATA("'epoch':3"), 8, "the value of epoch in __metadata__ is not a string"},
    {WITH_METADATA("'nncc.version':'1.0'"), 8, "nncc.version in its metadata is damaged"},
    {WITH_METADATA("'nncc.version':'0'"), 8, "nncc.version in its metadata is damaged"},
    {WITH_METADATA("'nncc.shuffled_epochs':'18446744073709551616'"), 8, "nncc.shuffled_epochs in its metadata"},
    {WITH_METADATA("'nncc.shuffled_epochs':'1','nncc.fit':'{}'"), 8, "nncc.fit in its metadata is damaged"},
    {"{" ENTRY("w", "F32", "1,2", "0,8") "}", 8, "w has the shape [1, 2], but the variable has [2]"},
    {"{" ENTRY("w", "F8_E4M3", "2", "0,2") "}", 2, "w has the type F8_E4M3, which cannot be converted to f32"},
    {"{" ENTRY("seed", "I64", "", "0,8") "}", 8, "does not fit toy: it lacks w; the option skip passes over"},
};

START_TEST(an_inconsistent_file_changes_nothing) {
  Bytes file = make_file(damaged[_i].header, pair, damaged[_i].bytes);
  expect_unloadable(create_vector(NNCC_F32, 2), file, NNCC_ERROR_FORMAT, damaged[_i].reason);
}
END_TEST

START_TEST(a_file_cut_anywhere_changes_nothing) {
  nncc_model *model = create_vector(NNCC_F32, 2);
  expect_ok(nncc_reseed(model, 7));
  Bytes file = snapshot(model);
  expect_ok(nncc_reseed(model, 8));
  while (file.count-- > 0)
    expect_unloadable(model, file, NNCC_ERROR_FORMAT, "truncated");
}
END_TEST

START_TEST(other_things_are_refused_for_what_they_are) {
  nncc_model *model = create_vector(NNCC_F32, 2);
  expect_unloadable(model, make_file(WITH_METADATA("'nncc.version':'3'"), pair, 8), NNCC_ERROR_UNSUPPORTED,
                    "has checkpoint version 3, and this runtime knows up to version 2");
  expect_unloadable(model, (Bytes){"PK\3\4\0\0\10\10", 8}, NNCC_ERROR_FORMAT, "as from torch.save");
  expect_unloadable(model, (Bytes){"\1\0\0\2\0\0\0\0", 8}, NNCC_ERROR_FORMAT, "past the limit of 33554432");
  ck_assert_int_eq(mkfifo("pipe", 0600), 0);
  expect_refused(nncc_load(model, "pipe", 0), NNCC_ERROR_FILE, "pipe is not a regular file");
  expect_refused(nncc_load(model, "absent", 0), NNCC_ERROR_FILE, "cannot open absent: No such file");
  expect_refused(nncc_load(model, FILE_NAME, 4), NNCC_ERROR_ARGUMENT, "flags is 0x4");
  expect_refused(nncc_load(NULL, FILE_NAME, 0), NNCC_ERROR_ARGUMENT, "nncc_load: model is NULL");
  expect_refused(nncc_save(model, NULL), NNCC_ERROR_ARGUMENT, "nncc_save: path is NULL");
  expect_refused(nncc_load_memory(model, NULL, 0, 0), NNCC_ERROR_ARGUMENT, "data is NULL");
  void *data = model;
  expect_refused(nncc_save_memory(model, &data, NULL, NULL), NNCC_ERROR_ARGUMENT, "bytes is NULL");
  ck_assert_ptr_null(data);
}
END_TEST

START_TEST(a_partial_load_passes_over_keys_of_any_type_and_a_header_may_have_white_space) {
  nncc_model *model = create_vector(NNCC_F32, 2);
  expect_ok(nncc_reseed(model, 7));
  const char *header = " \n\t{'__metadata__':null," ENTRY("tiny", "F8_E5M2", "3",
                                                          "8,11") "," W "," ENTRY("empty", "I64", "0,5", "0,0") "}  ";
  Bytes file = make_file(header, pair, 11), empty = make_file("{}", pair, 0);
  expect_ok(nncc_load_memory(model, file.data, file.count, NNCC_LOAD_PARTIAL));
  expect_refused(nncc_load_memory(model, empty.data, empty.count, NNCC_LOAD_PARTIAL), NNCC_ERROR_FORMAT,
                 "has nothing for toy");
  float w[2];
  int64_t seed = 0;
  expect_ok(nncc_get(model, "w", w, sizeof w));
  expect_ok(nncc_get(model, "seed", &seed, sizeof seed));
  ck_assert(w[0] == pair[0] && w[1] == pair[1] && seed == 7);
}
END_TEST

// A model may have gained variables since the file was written.
static void expect_every_tensor_loaded(nncc_model *model, Bytes file) {
  size_t header_bytes = *(const uint64_t *)file.data;
  const char *data = file.data + sizeof(uint64_t) + header_bytes, *key;
  json_t *header = json_loadb(file.data + sizeof(uint64_t), header_bytes, 0, NULL), *entry;
  json_object_del(header, "__metadata__");
  size_t compared = 0;
  json_object_foreach(header, key, entry) {
    json_int_t begin = 0, end = 0;
    ck_assert_int_eq(json_unpack(entry, "{s:[II]}", "data_offsets", &begin, &end), 0);
    size_t bytes = (size_t)(end - begin);
    void *loaded = arena_allocate(test_arena(), bytes);
    expect_ok(nncc_get(model, key, loaded, bytes));
    ck_assert_mem_eq(loaded, data + begin, bytes);
    compared += bytes;
  }
  ck_assert_uint_eq(compared, file.count - sizeof(uint64_t) - header_bytes);
  json_decref(header);
}

// Every later runtime must pass this as it stands. The file is from the first five shuffled steps with seed 1.
START_TEST(version_1_always_opens) {
  nncc_model *model = open_model(compile_learner("x86"), 0);
  expect_ok(nncc_load(model, FIXTURES "version1.safetensors", 0));
  expect_every_tensor_loaded(model, read_bytes(FIXTURES "version1.safetensors"));

  const nncc_position *position = nncc_fit_position(model);
  ck_assert_ptr_nonnull(position);
  ck_assert(position->progress->epoch == 2 && position->progress->rows == 8 && position->progress->steps == 5);
  ck_assert_double_eq_tol(position->progress->means[0], 0.7401606, 1e-6);
  const nncc_progress *result = NULL;
  expect_ok(fit_learner(model, RUN_OPTIONS(.epochs = 2, .shuffle = 1, .resume = 1), &result));
  ck_assert_double_eq_tol(result->last[0], 0.43884, 0.01); // the same two rows, and the same noise
}
END_TEST

START_TEST(a_checkpoint_with_any_byte_changed_loads_or_changes_nothing) {
  nncc_model *model = open_model(compile_learner("x86"), 0);
  Bytes file = read_bytes(FIXTURES "version1.safetensors");
  char *changed = arena_copy(test_arena(), file.data, file.count);
  unsigned short state[3] = {1, 2, 3};
  Bytes before = snapshot(model);
  for (size_t at = 0; at < sizeof(uint64_t) + *(const uint64_t *)file.data; at++) {
    changed[at] = "0179-\"[}a\\"[nrand48(state) % 11];
    nncc_status status = nncc_load_memory(model, changed, file.count, 0);
    changed[at] = file.data[at];
    if (status != NNCC_OK) {
      ck_assert(are_same(snapshot(model), before));
      continue;
    }
    status = fit_learner(model, RUN_OPTIONS(.epochs = 2, .shuffle = 1, .resume = 1), NULL);
    ck_assert_msg(status == NNCC_OK || status == NNCC_ERROR_ARGUMENT, "%s", nncc_error());
    before = snapshot(model);
  }
}
END_TEST

void add_format_tests(TCase *tests) {
  add_closing_fixture(tests);
  tcase_add_test(tests, a_checkpoint_is_these_bytes);
  tcase_add_loop_test(tests, an_inconsistent_file_changes_nothing, 0, COUNT_OF(damaged));
  tcase_add_test(tests, a_file_cut_anywhere_changes_nothing);
  tcase_add_test(tests, other_things_are_refused_for_what_they_are);
  tcase_add_test(tests, a_partial_load_passes_over_keys_of_any_type_and_a_header_may_have_white_space);
  tcase_add_test(tests, version_1_always_opens);
  tcase_add_test(tests, a_checkpoint_with_any_byte_changed_loads_or_changes_nothing);
}

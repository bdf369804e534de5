// Weights that are named by their folder, or by the index of their shards.
#include "common.h"

#include <sys/stat.h>
#include <unistd.h>

#define INDEX "hub/model.safetensors.index.json"

static nncc_model *open_with_folder(void) {
  ck_assert_int_eq(mkdir("hub", 0700), 0);
  return model_of("nn_param(\"a\", nn_ones()); nn_param(\"b\", nn_ones()); nn_param(\"c\", nn_ones())");
}

static void write_index(const char *text) {
  Bytes file = make_file(text, "", 0);
  write_bytes(INDEX, (Bytes){file.data + sizeof(uint64_t), strlen(text)});
}

START_TEST(shards_load_by_their_index_or_their_folder) {
  nncc_model *model = open_with_folder();
  write_weights("hub/1.safetensors", "a=2", "");
  write_weights("blob", "b=3", "");
  ck_assert_int_eq(symlink("../blob", "hub/2.safetensors"), 0);
  write_index("{'metadata':{'total_size':8,'c':'b'},'weight_map':{'a':'1.safetensors','b':'2.safetensors'}}");
  const char *const paths[] = {INDEX, "hub", "hub/"};
  for (int p = 0; p < COUNT_OF(paths); p++) {
    expect_ok(nncc_reset(model, 1));
    expect_ok(nncc_load(model, paths[p], 0));
    expect_values(model, "a=2 b=3 c=3");
  }
}
END_TEST

START_TEST(a_folder_must_have_one_set_of_weights) {
  nncc_model *model = open_with_folder();
  expect_refused(nncc_load(model, "hub", 0), NNCC_ERROR_FILE, "hub is a folder, and has no .safetensors file");
  write_weights("hub/one.safetensors", "a=2 b=2 c=2", "");
  expect_ok(nncc_load(model, "hub", 0));
  expect_values(model, "a=2");
  write_weights("hub/two.safetensors", "a=3 b=3 c=3", "");
  expect_refused(nncc_load(model, "hub", 0), NNCC_ERROR_FORMAT, "name the one to load");
  write_weights("hub/model.safetensors", "a=4 b=4 c=4", "");
  expect_ok(nncc_load(model, "hub", 0));
  write_index("{'weight_map':{'a':'two.safetensors'}}");
  expect_refused(nncc_load(model, "hub", 0), NNCC_ERROR_FORMAT, "name the one to load");
  expect_values(model, "a=4");
}
END_TEST

static const char *const bad_indices[][2] = {
    {"{'weight_map':", "damaged, or not an index of shards"},
    {"{'n_layer':6}", "has no weight_map"},
    {"{'weight_map':{'a':1}}", "the shard of a is not the name of a file in the same folder"},
    {"{'weight_map':{'a':'../hub/ab'}}", "the shard of a is not the name of a file in the same folder"},
    {"{'weight_map':{'a':'ab','c':'absent'}}", "cannot open hub/absent"},
    {"{'weight_map':{'a':'ab','c':'ab'}}", "hub/ab lacks c, which " INDEX " says that it has"},
    {"{'weight_map':{'a':'ab','c':'bc'}}", "b of hub/ab and b of hub/bc could each be"},
};

START_TEST(a_bad_index_changes_nothing) {
  nncc_model *model = open_with_folder();
  write_weights("hub/ab", "a=2 b=2", "");
  write_weights("hub/bc", "b=3 c=3", "");
  for (int b = 0; b < COUNT_OF(bad_indices); b++) {
    write_index(bad_indices[b][0]);
    ck_assert_int_ne(nncc_load(model, "hub", NNCC_LOAD_PARTIAL), NNCC_OK);
    expect_contains(nncc_error(), bad_indices[b][1]);
  }
  expect_values(model, "a=1 b=1 c=1");
}
END_TEST

void add_shards_tests(TCase *tests) {
  add_closing_fixture(tests);
  tcase_add_test(tests, shards_load_by_their_index_or_their_folder);
  tcase_add_test(tests, a_folder_must_have_one_set_of_weights);
  tcase_add_test(tests, a_bad_index_changes_nothing);
}

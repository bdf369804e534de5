// Checksums, notes, and the refusal to save a ruined state.
#include "common.h"

#include <jansson.h>
#include <stdlib.h>

static size_t header_bytes(Bytes file) { return sizeof(uint64_t) + *(const uint64_t *)file.data; }

START_TEST(no_changed_bit_gets_into_an_instance) {
  nncc_model *model = open_model(compile_learner("x86"), 1);
  expect_ok(fit_learner(model, RUN_OPTIONS(.epochs = 2, .shuffle = 1), NULL));
  expect_ok(nncc_set_note(model, "classes", "cat,dog"));
  Bytes file = snapshot(model);
  char *changed = arena_copy(test_arena(), file.data, file.count);
  for (size_t at = 0; at < file.count; at++) {
    changed[at] ^= 1 << at % 3;
    nncc_status status = nncc_load_memory(model, changed, file.count, NNCC_LOAD_PARTIAL);
    changed[at] = file.data[at];
    if (status == NNCC_OK) // such as the value of `format`, which nothing here reads
      ck_assert_msg(at < header_bytes(file) && are_same(snapshot(model), file), "byte %zu", at);
  }
  ck_assert(are_same(snapshot(model), file));
}
END_TEST

START_TEST(a_tensor_that_is_converted_is_checked_too) {
  nncc_model *wide = create_vector(NNCC_F32, 10000), *narrow = create_vector(NNCC_F16, 10000);
  Bytes file = snapshot(wide);
  expect_ok(nncc_load_memory(narrow, file.data, file.count, 0));
  ((char *)file.data)[file.count - 2] ^= 1;
  write_bytes(FILE_NAME, file);
  expect_refused(nncc_load(narrow, FILE_NAME, 0), NNCC_ERROR_FORMAT,
                 FILE_NAME " is damaged: w does not match its checksum; if the file was edited on purpose");
}
END_TEST

static nncc_status load_edited(nncc_model *model, const json_t *header, const void *data, size_t bytes) {
  char *text = json_dumps(header, JSON_INDENT(1) | JSON_SORT_KEYS);
  write_bytes(FILE_NAME, make_file(text, data, bytes));
  free(text);
  return nncc_load(model, FILE_NAME, 0);
}

START_TEST(another_program_may_drop_tensors_and_add_metadata_but_must_own_up_to_new_values) {
  nncc_model *model = create_vector(NNCC_F32, 1);
  Bytes file = snapshot(model);
  json_t *header = json_loadb(file.data + sizeof(uint64_t), header_bytes(file) - sizeof(uint64_t), 0, NULL);
  json_t *metadata = json_object_get(header, "__metadata__");
  json_object_del(header, "seed");
  json_object_set_new(json_object_get(header, "w"), "data_offsets", json_pack("[i, i]", 0, 4));
  json_object_set_new(metadata, "author", json_string("me"));
  expect_ok(load_edited(model, header, &(float){0}, 4));
  expect_refused(load_edited(model, header, &(float){2}, 4), NNCC_ERROR_FORMAT, "save it without nncc.checksums");
  json_object_del(metadata, "nncc.checksums");
  expect_ok(load_edited(model, header, &(float){2}, 4));
  expect_values(model, "w=2");
  json_decref(header);
}
END_TEST

START_TEST(notes_travel_with_any_save_and_any_load_that_succeeds) {
  nncc_model *model = create_vector(NNCC_F32, 1), *other = create_vector(NNCC_F32, 1);
  nncc_model *longer = create_vector(NNCC_F32, 2);
  const char *text = "\"caf\xc3\xa9\"\n\\";
  expect_ok(nncc_set_note(model, "classes", text));
  expect_ok(nncc_set_note(model, "removed", ""));
  expect_ok(nncc_set_note(model, "removed", NULL));
  expect_refused(nncc_set_note(model, "classes", "caf\xe9"), NNCC_ERROR_ARGUMENT, "not UTF-8");
  expect_refused(nncc_set_note(model, "classes", arena_format(test_arena(), "%*d", (4 << 20) + 1, 0)),
                 NNCC_ERROR_ARGUMENT, "the limit is");
  expect_ok(nncc_save_matching(model, FILE_NAME, "w"));

  expect_ok(nncc_set_note(other, "classes", "earlier"));
  expect_ok(nncc_set_note(other, "own", "kept"));
  expect_ok(nncc_load(other, FILE_NAME, NNCC_LOAD_WEIGHTS));
  ck_assert_str_eq(nncc_note(other, "classes"), text);
  ck_assert_str_eq(nncc_note(other, "own"), "kept");
  ck_assert_ptr_null(nncc_note(other, "removed"));
  expect_refused(nncc_load(longer, FILE_NAME, 0), NNCC_ERROR_FORMAT, "shape");
  ck_assert_ptr_null(nncc_note(longer, "classes"));
  expect_ok(nncc_reset(other, 0));
  ck_assert_ptr_null(nncc_note(other, "own"));
}
END_TEST

static const struct {
  int role;
  nncc_type type;
  uint32_t bits;
  const char *refusal;
} values[] = {
    {NNCC_ABI_PARAMETER, NNCC_F32, 0xffc00000, "v holds NaN"},
    {NNCC_ABI_PARAMETER, NNCC_F32, 0xff800000, "v holds infinity"},
    {NNCC_ABI_PARAMETER, NNCC_F32, 0xff7fffff, NULL},
    {NNCC_ABI_FROZEN, NNCC_F32, 0x7f800000, "v holds infinity"},
    {NNCC_ABI_FROZEN, NNCC_F32, 0xff800000, NULL},
    {NNCC_ABI_OPTIMIZER, NNCC_F32, 0x7f800001, "v holds NaN"},
    {NNCC_ABI_STATE, NNCC_F32, 0x7f800000, NULL},
    {NNCC_ABI_STATE, NNCC_F16, 0x7c01, "v holds NaN"},
    {NNCC_ABI_STATE, NNCC_BF16, 0x7c01, NULL},
    {NNCC_ABI_STATE, NNCC_BF16, 0xff81, "v holds NaN"},
    {NNCC_ABI_STATE, NNCC_I32, 0xffffffff, NULL},
};

START_TEST(what_is_not_finite_is_saved_only_when_asked_for) {
  enum { LENGTH = 37 };
  Toy *toy = new_toy(do_nothing);
  add_variable(toy, TENSOR("v", values[_i].type, LENGTH), values[_i].role,
               (nncc_abi_placement){.offset = 64, .strides = {1}});
  nncc_model *model = close_later(create_toy(toy, 0, 1));
  expect_ok(nncc_save(model, FILE_NAME));
  Bytes earlier = read_bytes(FILE_NAME);
  char data[4 * LENGTH] = {0};
  size_t bytes = nncc_find_variable(model, "v")->bytes;
  memcpy(data + bytes - bytes / LENGTH, &values[_i].bits, bytes / LENGTH);
  expect_ok(nncc_set(model, "v", data, bytes));
  if (values[_i].refusal) {
    void *memory = NULL;
    expect_refused(nncc_save(model, FILE_NAME), NNCC_ERROR_FAULT, values[_i].refusal);
    expect_refused(nncc_save_memory(model, &memory, &bytes, "v"), NNCC_ERROR_FAULT, values[_i].refusal);
    ck_assert(are_same(read_bytes(FILE_NAME), earlier));
    ck_assert_str_eq(MUST_RUN("ls", "-A"), FILE_NAME "\n");
    expect_ok(nncc_save_matching(model, FILE_NAME, "!v"));
    expect_ok(nncc_allow_not_finite(model, 1));
  }
  expect_ok(nncc_save(model, FILE_NAME));
}
END_TEST

void add_integrity_tests(TCase *tests) {
  add_closing_fixture(tests);
  tcase_add_test(tests, no_changed_bit_gets_into_an_instance);
  tcase_add_test(tests, a_tensor_that_is_converted_is_checked_too);
  tcase_add_test(tests, another_program_may_drop_tensors_and_add_metadata_but_must_own_up_to_new_values);
  tcase_add_test(tests, notes_travel_with_any_save_and_any_load_that_succeeds);
  tcase_add_loop_test(tests, what_is_not_finite_is_saved_only_when_asked_for, 0, COUNT_OF(values));
}

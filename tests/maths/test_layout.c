// Where the compiler takes the members of <nncc/abi.h> to lie.
#include "support/shell.h"
#include "target/cpu/x86/x86.h"

static const struct {
  const char *record, *member;
  size_t offset, record_bytes;
} members[] = {
#define MEMBER(record, name) {#record, #name, offsetof(nncc_abi_##record, name), sizeof(nncc_abi_##record)},
#include "codegen/abi_members.def"
};

START_TEST(on_x86_64_the_layout_is_the_c_compilers) {
  Ir *ir = create_module(test_arena(), "layout", x86_target.backend);
  for (int i = 0; i < COUNT_OF(members); i++) {
    ck_assert_msg(abi_offset(ir, members[i].record, members[i].member) == members[i].offset, "%s.%s is misplaced",
                  members[i].record, members[i].member);
    ck_assert_msg(abi_size(ir, members[i].record) == members[i].record_bytes, "%s has another size", members[i].record);
  }
  ir_destroy(ir);
}
END_TEST

// Both have 32-bit pointers. They align an int64_t to 8 bytes and to 4.
static const struct {
  const char *layout;
  size_t rows, parallel, frame, shape, tensor;
} narrow[] = {{"e-p:32:32-i64:64", 16, 24, 64, 16, 152}, {"e-p:32:32-i64:32", 12, 20, 56, 12, 148}};

START_TEST(a_32_bit_target_has_its_own_layout) {
  Ir *ir = ir_create(test_arena(), "layout", narrow[_i].layout);
  ck_assert_uint_eq(ABI_OFFSET(ir, frame, scratch), 4);
  ck_assert_uint_eq(ABI_OFFSET(ir, frame, rows), narrow[_i].rows);
  ck_assert_uint_eq(ABI_OFFSET(ir, frame, parallel), narrow[_i].parallel);
  ck_assert_uint_eq(ABI_SIZE(ir, frame), narrow[_i].frame);
  ck_assert_uint_eq(ABI_OFFSET(ir, tensor, shape), narrow[_i].shape);

  LLVMValueRef tensor = RECORD(ir, tensor, INTEGER(rank, 2), FIELD(name, abi_text(ir, "w")));
  ck_assert_uint_eq(LLVMABISizeOfType(ir->layout, LLVMGlobalGetValueType(tensor)), narrow[_i].tensor);
  ir_destroy(ir);
}
END_TEST

void add_layout_tests(TCase *tests) {
  tcase_add_test(tests, on_x86_64_the_layout_is_the_c_compilers);
  tcase_add_loop_test(tests, a_32_bit_target_has_its_own_layout, 0, COUNT_OF(narrow));
}

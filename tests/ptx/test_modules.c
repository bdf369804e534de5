// What a module declares, what it may not say, and which launches its kernels allow.
#include "kernels.h"

static const char declarations[] =
    "// A comment, /* and another\n/* over\ntwo lines */" MODULE_HEADER ".file 1 \"a.cu\"\n"
    ".visible .const .align 4 .f32 table[2][2] = {{1.5, 0f40000000}, {-3.0}};\n"
    ".global .u8 bytes[] = {1, 2, 255};\n"
    ".global .u64 pointer = generic(bytes)+2;\n"
    ".global .u32 results[4];\n"
    ".shared .align 8 .b8 unused[800];\n"
    ".shared .align 8 .b8 common[16];\n"
    ".extern .shared .align 16 .b8 dynamic[];\n"
    ".extern .shared .align 4 .b32 alias[];\n"
    ".visible .entry first(.param .u8 a, .param .u64 .ptr.global.align 16 b, .param .align 4 .b8 c[12])\n"
    ".maxntid 16, 4, 1 .minnctapersm 2 {\n"
    "  .reg .b32 %r<4>; .reg .b64 %rd1; .shared .b8 own[3];\n"
    "  .loc 1 2 3\n"
    "  st.shared.u8 [own], 0; st.shared.u8 [common], 0;\n"
    "  ld.param.u32 %r0, [c+8]; st.shared.u32 [dynamic+60], %r0; ld.shared.u32 %r0, [alias+60];\n"
    "  ld.const.u32 %r1, [table+8]; ld.global.u64 %rd1, [pointer]; ld.u8 %r2, [%rd1]; mov.u32 %r3, "
    "%dynamic_smem_size;\n"
    "  st.global.v4.u32 [results], {%r0, %r1, %r2, %r3};\n"
    "}\n"
    ".entry second() .reqntid 8, 2 { ret; }\n";

START_TEST(a_module_describes_its_kernels) {
  const PtxModule *module = must_load(declarations);
  ck_assert_int_eq(ptx_module_version(module), 78);
  ck_assert_int_eq(ptx_module_target(module), 80);
  ck_assert_int_eq(ptx_kernel_count(module), 2);
  ck_assert_ptr_eq(ptx_kernel_at(module, 1), ptx_find_kernel(module, "second"));
  ck_assert_ptr_null(ptx_find_kernel(module, "third"));

  const PtxKernelInfo *info = ptx_kernel_info(ptx_find_kernel(module, "first"));
  const PtxParameter parameters[] = {{0, 1}, {8, 8}, {16, 12}};
  ck_assert_int_eq(info->parameter_count, 3);
  ck_assert_mem_eq(info->parameters, parameters, sizeof parameters);
  ck_assert_uint_eq(info->parameter_bytes, 28);
  ck_assert_uint_eq(info->static_shared_bytes, 24);
  ck_assert_uint_eq(info->max_threads, 64);
}

START_TEST(a_kernel_sees_variables_parameters_and_dynamic_memory) {
  const PtxModule *module = must_load(declarations);
  const uint32_t parameters[7] = {[6] = 42}, expected[] = {42, 0xc0400000, 255, 64};
  PtxLaunch launch = {{1, 1, 1}, {1, 1, 1}, 64, parameters, .parameter_bytes = sizeof parameters};
  PtxError error = {0};
  ck_assert_msg(ptx_launch(ptx_find_kernel(module, "first"), &launch, NULL, &error) == PTX_OK, "%s", error.message);
  PtxRange range = {0};
  uint32_t results[4];
  ck_assert(ptx_find_variable(module, "results", &range) && range.size == sizeof results);
  ck_assert_int_eq(ptx_copy_out(test_device(), results, range.start, range.size, &error), PTX_OK);
  ck_assert_mem_eq(results, expected, sizeof expected);
  ck_assert(!ptx_free(test_device(), range.start));

  launch.dynamic_shared_bytes = 60;
  ck_assert_int_eq(ptx_launch(ptx_find_kernel(module, "first"), &launch, NULL, &error), PTX_OUT_OF_BOUNDS);
  expect_contains(error.message, "first, line 20,");
}

static void expect_refusal(PtxKernel *kernel, PtxLaunch launch, const char *message) {
  PtxError error = {0};
  ck_assert_int_eq(ptx_launch(kernel, &launch, NULL, &error), PTX_INVALID_LAUNCH);
  expect_contains(error.message, message);
}

START_TEST(a_launch_must_suit_its_kernel) {
  const PtxModule *module = must_load(declarations);
  PtxKernel *first = ptx_kernel_at(module, 0), *second = ptx_kernel_at(module, 1);
  expect_refusal(first, (PtxLaunch){{1, 1, 1}, .block = {65, 1, 1}}, "65 threads exceeds its .maxntid of 64");
  expect_refusal(first, (PtxLaunch){{1, 1, 1}, .block = {64, 1, 1}}, "its parameters take 28 bytes, not 0");
  expect_refusal(second, (PtxLaunch){{1, 1, 1}, .block = {16, 1, 1}}, "is not its .reqntid of (8,2,1)");
  expect_refusal(second, (PtxLaunch){{1, 1, 1}, .block = {65536, 65536, 1}}, "1 to 1024 threads, not 4294967296");
  expect_refusal(second, (PtxLaunch){{1, 0, 1}, .block = {8, 2, 1}}, "a grid of (1,0,1) is empty");
}

static const char *const mistakes[][2] = {
    {"\nfrobnicate.u32 %r0;", "line 6: unknown instruction 'frobnicate.u32'"},
    {"add.wobbly.f32 %r0, %r1, %r2;", "unknown instruction 'add.wobbly.f32'"},
    {"add.ftz.u32 %r0, %r1, %r2;", "unknown instruction"},
    {"add.f32.f32 %r0, %r1, %r2;", "unknown instruction"},
    {"add.rn.rz.f32 %r0, %r1, %r2;", "unknown instruction"},
    {"fma.f32 %r0, %r1, %r2, %r3;", "unknown instruction"},
    {"atom.global.add.f32 %r0, [%in], 1.0;", "unknown instruction 'atom.global.add.f32'"},
    {"cvt.s32.f32 %r0, %r1;", "takes .rni"},
    {"cvt.f32.s32 %r0, %r1;", "takes .rn,"},
    {"add.u32 %r0, %r1;", "expected ',', not ';'"},
    {"add.u32 %r0, %r1, %r2, %r3;", "expected ';', not ','"},
    {"add.u32 %r0, %r16, 1;", "'%r16' is not a known register"},
    {"{ .reg .b32 x; } mov.u32 x, 1;", "'x' is not a known register"},
    {"add.u64 %d0, %r1, 1;", "'%r1' is 32 bits wide, not 64"},
    {"ld.global.u32 %r0, [%r1];", "'%r1' is 32 bits wide, not 64"},
    {"@%r0 ret;", "'%r0' is 32 bits wide, not 1"},
    {"mov.u32 %tid.x, 1;", "'%tid.x' cannot be written"},
    {"mov.u32 %r0, 0x;", "'0x' is not a number"},
    {"mov.b32 {%h0, %h1, %h2}, 0;", "32 bits cannot be split into 3 parts"},
    {"ld.global.v4.u64 {%d0, %d1, %d2, %d3}, [%in];", "wider than 16 bytes"},
    {"st.param.u64 [in], 0;", "param memory cannot be written"},
    {"cp.async.cg.shared.global [%s], [%in], 8;", "this cp.async copies 16 bytes, not 8"},
    {"cp.async.ca.shared.global [%s], [%in], 12;", "copies 4, 8 or 16 bytes, not 12"},
    {"cp.async.ca.local.global [%s], [%in], 4;", "for shared memory, not local"},
    {"ldmatrix.sync.aligned.m8n8.x1.shared.b16 %r0, [%s];", "expected '{', not '%r0'"},
    {"ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0}, [%s];", "expected ',', not '}'"},
    {"mma.sync.aligned.m16n8k16.col.row.f32.f16.f16.f32", "unknown instruction"},
    {"cvt.f16.f32 %h0, %r0;", "unknown instruction"},
    {"bar.sync 1, 64;", "a barrier with a thread count is not supported"},
    {"bra NOWHERE;\n\n", "line 5: 'NOWHERE' is not a label"},
    {"{ INNER: ret; } bra INNER;", "'INNER' is not a label"},
    {"A: A: ret;", "'A' is declared twice"},
    {".reg .f8 small;", "expected a known type, not '.f8'"},
    {".shared .b32 huge[1000][1000];", "'huge' is too large"},
    {".global .b32 few[1] = {1, 2};", "'few' has too many initial values"},
    {"} .func helper() {", "'.func' is for calls, which are not supported"},
    {"} .entry test() {", "'test' is declared twice"},
};

START_TEST(a_mistake_is_named) {
  PtxError error = {0};
  ck_assert_ptr_null(ptx_load(test_device(), module_with_body(mistakes[_i][0]), &error));
  ck_assert_int_eq(error.status, PTX_INVALID_TEXT);
  expect_contains(error.message, mistakes[_i][1]);
}

#define MMA(shape, type, a, b)                                                                                         \
  "mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 {%r0, %r1, %r2, %r3}, {" a "}, {" b                    \
  "}, {%r0, %r1, %r2, %r3};"

static const struct {
  const char *instruction;
  int target, version; // the first that have it
} novelties[] = {
    {"cvt.f32.bf16 %r0, %h0;", 80, 71},
    {"cvt.rn.bf16.f32 %h0, %r0;", 80, 70},
    {"cvt.rn.f16x2.f32 %r0, %r1, %r2;", 80, 70},
    {"cvt.rn.bf16x2.f32 %r0, %r1, %r2;", 80, 70},
    {"ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%s];", 75, 65},
    {MMA("m16n8k8", "f16", "%r4, %r5", "%r8"), 75, 65},
    {MMA("m16n8k8", "bf16", "%r4, %r5", "%r8"), 80, 70},
    {MMA("m16n8k16", "f16", "%r4, %r5, %r6, %r7", "%r8, %r9"), 80, 70},
    {MMA("m16n8k16", "bf16", "%r4, %r5, %r6, %r7", "%r8, %r9"), 80, 70},
    {"cp.async.ca.shared.global [%s], [%in], 4;", 80, 70},
    {"cp.async.cg.shared.global [%s], [%in], 16;", 80, 70},
    {"cp.async.commit_group;", 80, 70},
    {"cp.async.wait_group 1;", 80, 70},
    {"cp.async.wait_all;", 80, 70},
    {"max.NaN.f32 %r0, %r1, %r2;", 80, 70},
    {"cvt.rna.tf32.f32 %r0, %r1;", 80, 70},
    {"mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%r0, %r1, %r2, %r3}, {%r0, %r1, %r2, %r3}, {%r0, %r1}, "
     "{%r0, %r1, %r2, %r3};",
     80, 70},
};

START_TEST(an_instruction_needs_its_target_and_version) {
  const char *module = module_with_body(novelties[_i].instruction);
  int target = novelties[_i].target, version = novelties[_i].version;
  PtxError error = {0};
  must_load(retargeted(module, version, target));
  ck_assert_ptr_null(ptx_load(test_device(), retargeted(module, version, target - 5), &error));
  expect_contains(error.message, arena_format(test_arena(), "needs .target sm_%d or later", target));
  ck_assert_ptr_null(ptx_load(test_device(), retargeted(module, version - 1, target), &error));
  expect_contains(error.message, "needs .version");
}

START_TEST(a_module_that_is_cut_short_has_no_half_kernel) {
  size_t start = strstr(declarations, ".entry first") + 1 - declarations,
         end = strstr(declarations, "}\n.") - declarations;
  for (size_t length = 0; length <= end; length++) {
    PtxError error = {0};
    PtxModule *module = ptx_load(test_device(), arena_format(test_arena(), "%.*s", (int)length, declarations), &error);
    ck_assert(module ? length < start && ptx_kernel_count(module) == 0 : error.status == PTX_INVALID_TEXT);
    ptx_unload(module);
  }
}

// Each link ends a basic block, and adds 1 in a register of its own.
static const char *chain_of(int links) {
  enum { LINK_BYTES = 64 };
  char *text = NEW_ARRAY(test_arena(), char, (links + 2) * LINK_BYTES), *end = text;
  end += sprintf(end, ".reg .b32 %%v<%d>; mov.u32 %%v0, 0;", links + 1);
  for (int i = 0; i < links; i++)
    end += sprintf(end, "add.u32 %%v%d, %%v%d, 1; bar.sync 0;", i + 1, i);
  sprintf(end, "st.global.u32 [%%out_t], %%v%d;", links);
  return text;
}

START_TEST(a_kernel_may_be_long_but_not_endless) {
  ck_assert_uint_eq(run_body(chain_of(32767), 1, 32)->out[31], 32767);
  PtxError error = {0};
  ck_assert_ptr_null(ptx_load(test_device(), module_with_body(chain_of(32768)), &error));
  expect_contains(error.message, "test has more than 32768 basic blocks");
}

void add_modules_tests(TCase *tests) {
  tcase_add_test(tests, a_kernel_may_be_long_but_not_endless);
  tcase_add_test(tests, a_module_describes_its_kernels);
  tcase_add_test(tests, a_kernel_sees_variables_parameters_and_dynamic_memory);
  tcase_add_test(tests, a_launch_must_suit_its_kernel);
  tcase_add_loop_test(tests, a_mistake_is_named, 0, COUNT_OF(mistakes));
  tcase_add_loop_test(tests, an_instruction_needs_its_target_and_version, 0, COUNT_OF(novelties));
  tcase_add_test(tests, a_module_that_is_cut_short_has_no_half_kernel);
}

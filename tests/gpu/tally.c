#include "tally.h"

enum { HASH_AT = 8, PAIR_AT = 64, CLASSES = 3 };

static void initialize_on_x86(const nncc_abi_frame *frame) {
  uint32_t *words = frame->state;
  words[HASH_AT / sizeof *words] += words[0] + 1;
}

static void step_on_x86(const nncc_abi_frame *frame) {
  void *const *arguments = frame->arguments;
  const uint32_t *x = arguments[0], *labels = arguments[1], *bias = arguments[2];
  uint32_t *y = arguments[3], *hash = (uint32_t *)((char *)frame->state + HASH_AT);
  int32_t *fault = arguments[6];
  *fault = 0;
  for (int r = 0; r < frame->rows; r++) {
    *fault |= (int32_t)x[r] < 0;
    y[r] = *hash = 31 * *hash + x[r] + 7 * x[MAX_ROWS + r] + labels[r];
    y[MAX_ROWS + r] = x[MAX_ROWS + r] + *bias;
  }
  *(uint32_t *)arguments[4] = *hash;
  *(float *)arguments[5] = (float)frame->rows;
}

_Static_assert(sizeof(nncc_abi_run) == 112, "the ports start at this offset below");

// Each kernel has one thread. The numbers after %run are the offsets in an nncc_abi_run and its six ports.
#define KERNEL(name, body)                                                                                             \
  ".visible .entry " name "(.param .u64 state, .param .u64 scratch, .param .u64 run) {\n"                              \
  "  .reg .pred %p;\n"                                                                                                 \
  "  .reg .b32 %a, %b, %label, %hash, %bias, %step, %status, %number;\n"                                               \
  "  .reg .b64 %state, %scratch, %run, %total, %row, %rows, %order, %r, %at, %port, %slot;\n"                          \
  "  ld.param.u64 %state, [state]; ld.param.u64 %scratch, [scratch]; ld.param.u64 %run, [run];\n"                      \
  "STEP:\n"                                                                                                            \
  "  ld.global.u32 %step, [%run+32]; ld.global.u32 %a, [%run+36]; setp.eq.s32 %p, %step, %a; @%p bra DONE;\n"          \
  "  ld.global.u32 %status, [%run+44]; setp.ne.s32 %p, %status, 0; @%p bra DONE;\n"                                    \
  "  ld.global.u64 %rows, [%run]; ld.global.u64 %total, [%run+8]; ld.global.u64 %row, [%run+16];\n"                    \
  "  ld.global.u64 %order, [%run+24]; sub.s64 %at, %total, %row; min.s64 %rows, %rows, %at;\n" body "DONE:\n"          \
  "  ret;\n"                                                                                                           \
  "}\n"

// Leaves 16 bytes for each row in the scratch: x[0], x[1], the label and the bias.
#define GATHER                                                                                                         \
  "  mov.u64 %r, 0; mov.u64 %slot, %scratch; ld.global.u64 %port, [%run+144]; ld.global.u32 %bias, [%port];\n"         \
  "GATHER:\n"                                                                                                          \
  "  add.s64 %at, %row, %r; setp.eq.s64 %p, %order, 0; @%p bra FOUND;\n"                                               \
  "  mad.lo.s64 %at, %r, 4, %order; ld.global.u32 %a, [%at]; cvt.u64.u32 %at, %a;\n"                                   \
  "FOUND:\n"                                                                                                           \
  "  ld.global.u64 %port, [%run+112]; mad.lo.s64 %port, %at, 4, %port; ld.global.u32 %a, [%port];\n"                   \
  "  mad.lo.s64 %port, %total, 4, %port; ld.global.u32 %b, [%port];\n"                                                 \
  "  ld.global.u64 %port, [%run+128]; mad.lo.s64 %port, %at, 4, %port; ld.global.u32 %label, [%port];\n"               \
  "  st.global.v4.u32 [%slot], {%a, %b, %label, %bias};\n"                                                             \
  "  ld.global.u32 %a, [%run+40]; setp.eq.s32 %p, %a, 0; @%p bra ALLOWED;\n"                                           \
  "  setp.lt.u32 %p, %label, 3; @%p bra ALLOWED;\n"                                                                    \
  "  mov.u32 %status, -1; st.global.u32 [%run+44], %status; bra DONE;\n"                                               \
  "ALLOWED:\n"                                                                                                         \
  "  add.s64 %slot, %slot, 16; add.s64 %r, %r, 1; setp.lt.s64 %p, %r, %rows; @%p bra GATHER;\n"

#define WRITE_METRIC(offset, value)                                                                                    \
  "  ld.global.u64 %port, [%run+" #offset "]; setp.ne.s64 %p, %port, 0; add.s64 %at, %run, " #offset ";\n"             \
  "  ld.global.u64 %at, [%at+8]; cvt.u64.u32 %r, %step; mad.lo.s64 %port, %r, %at, %port;\n"                           \
  "  @%p st.global.u32 [%port], " value ";\n"

#define FINISH                                                                                                         \
  "  mov.u64 %r, 0; mov.u64 %slot, %scratch; ld.global.u32 %hash, [%state+8];\n"                                       \
  "MIX:\n"                                                                                                             \
  "  ld.global.v4.u32 {%a, %b, %label, %bias}, [%slot]; setp.lt.s32 %p, %a, 0; @%p mov.u32 %status, 1;\n"              \
  "  mad.lo.s32 %hash, %hash, 31, %a; mad.lo.s32 %hash, %b, 7, %hash; add.s32 %hash, %hash, %label;\n"                 \
  "  ld.global.u64 %port, [%run+160]; setp.ne.s64 %p, %port, 0; add.s64 %at, %row, %r; add.s32 %b, %b, %bias;\n"       \
  "  mad.lo.s64 %port, %at, 4, %port; @%p st.global.u32 [%port], %hash;\n"                                             \
  "  mad.lo.s64 %port, %total, 4, %port; @%p st.global.u32 [%port], %b;\n"                                             \
  "  add.s64 %slot, %slot, 16; add.s64 %r, %r, 1; setp.lt.s64 %p, %r, %rows; @%p bra MIX;\n"                           \
  "  st.global.u32 [%state+8], %hash; cvt.rn.f32.s64 %number, %rows;\n"                                                \
  "  add.s64 %row, %row, %rows; setp.eq.s64 %p, %row, %total; @%p mov.u64 %row, 0; st.global.u64 [%run+16], %row;\n"   \
  "  setp.ne.s64 %p, %order, 0; mad.lo.s64 %order, %rows, 4, %order; @%p st.global.u64 [%run+24], %order;\n"           \
  "  add.s32 %a, %step, 1; st.global.u32 [%run+32], %a; st.global.u32 [%run+44], %status;\n"

#define METRICS WRITE_METRIC(176, "%hash") WRITE_METRIC(192, "%number")

// It adds, so that it shows if the state was not zeroed.
#define START                                                                                                          \
  "  ld.global.u32 %a, [%state]; ld.global.u32 %hash, [%state+8]; add.s32 %hash, %hash, %a;\n"                         \
  "  add.s32 %hash, %hash, 1; st.global.u32 [%state+8], %hash;\n"

// clang-format off
static const char ptx[] = ".version 7.8\n.target sm_80\n.address_size 64\n"
                          KERNEL("start", START)
                          KERNEL("loop", GATHER FINISH METRICS "  bra STEP;\n")
                          KERNEL("once", GATHER FINISH METRICS)
                          KERNEL("gather", GATHER)
                          KERNEL("finish", FINISH METRICS);
// clang-format on

static void move_to_gpu(Tally *tally, Form form) {
  static const char *const first_kernels[] = {
      [LOOPING_KERNEL] = "loop", [ONE_KERNEL] = "once", [TWO_KERNELS] = "gather"};
  tally->start = (nncc_abi_launch){"start", .blocks = 1, .threads = 1};
  tally->launches[0] = (nncc_abi_launch){first_kernels[form], .blocks = 1, .threads = 1};
  tally->launches[1] = (nncc_abi_launch){"finish", .blocks = 1, .threads = 1};
  tally->launch_list[0] = &tally->start;
  tally->launch_list[1] = &tally->launches[0];
  tally->launch_list[2] = &tally->launches[1];
  tally->initialize = (nncc_abi_sequence){.launch_count = 1, .launches = tally->launch_list};
  tally->sequence = (nncc_abi_sequence){form == TWO_KERNELS ? 2 : 1, form == LOOPING_KERNEL, tally->launch_list + 1,
                                        1000, .may_overlap = 0};
  tally->sequences[0] = &tally->sequence;
  tally->code = (nncc_abi_device_code){ptx, 80, 11080, &tally->initialize, tally->sequences, .refresh = NULL};
  nncc_abi_variant *variant = &tally->toy->variant;
  variant->target = NNCC_ABI_NVPTX;
  variant->cpu = "sm_80";
  variant->initialize = NULL;
  variant->entries = NULL;
  variant->device = &tally->code;
}

Tally *new_tally(Form form, int64_t bias_count) {
  static const char *const faults[] = {"x is negative"};
  Tally *tally = NEW(test_arena(), Tally);
  Toy *toy = tally->toy = new_toy(step_on_x86);
  toy->variant.initialize = initialize_on_x86;
  toy->function.fault_count = 1;
  toy->function.faults = faults;
  add_variable(toy, TENSOR("hash", NNCC_I32), NNCC_ABI_STATE, (nncc_abi_placement){.offset = HASH_AT});
  add_variable(toy, TENSOR("left", NNCC_F32, 2, 3), NNCC_ABI_PARAMETER,
               (nncc_abi_placement){.offset = PAIR_AT, .strides = {1, 4}});
  add_variable(toy, TENSOR("right", NNCC_F32, 2, 3), NNCC_ABI_PARAMETER,
               (nncc_abi_placement){.offset = PAIR_AT + 8, .strides = {1, 4}});
  add_input(toy, TENSOR("x", NNCC_I32, 2, ROWS));
  add_input(toy, TENSOR("label", NNCC_I32, ROWS));
  add_rule(toy, CLASSES);
  add_input(toy, TENSOR("bias", NNCC_I32, bias_count));
  add_output(toy, TENSOR("y", NNCC_I32, 2, ROWS));
  add_output(toy, TENSOR("hash", NNCC_I32));
  add_output(toy, TENSOR("rows", NNCC_F32));
  if (form != ON_X86)
    move_to_gpu(tally, form);
  return tally;
}

nncc_model *create_tally(Form form) { return close_later(create_toy(new_tally(form, 1)->toy, 5, 1)); }

int32_t hash_of(nncc_model *model) {
  int32_t hash = 0;
  expect_ok(nncc_get(model, "hash", &hash, sizeof hash));
  return hash;
}

Rows sample_rows(int count) {
  Arena *arena = test_arena();
  Rows rows = {NEW_ARRAY(arena, int32_t, 2 * count), NEW_ARRAY(arena, int32_t, count), NEW(arena, int32_t)};
  for (int i = 0; i < 2 * count; i++)
    rows.x[i] = (i * 37 + 11) % 1009;
  for (int r = 0; r < count; r++)
    rows.labels[r] = r % CLASSES;
  *rows.bias = 5000;
  return rows;
}

Rows rows_on_device(Rows rows, int count) {
  size_t bytes = count * sizeof(int32_t);
  return (Rows){on_device(rows.x, 2 * bytes), on_device(rows.labels, bytes), on_device(rows.bias, sizeof *rows.bias)};
}

// The modifiers, and the forms other than those of arithmetic.def.
#include "forms.h"
#include "halves.h"

#include <fenv.h>

#define ACCESS (MAY(SPACE) | MAY(ORDER) | MAY(SCOPE) | MAY(HINT))
#define BARRIER(name, types, signature, vote)                                                                          \
  {"bar." name, types, MAY(SCOPE), NULL, signature, SYNTAX_BARRIER, .flow = FLOW_BARRIER, .variant = vote}, {          \
    "barrier." name, types, MAY(SCOPE) | MAY(HINT), NULL, signature, SYNTAX_BARRIER, .flow = FLOW_BARRIER,             \
        .variant = vote                                                                                                \
  }
#define COLLECTIVE(name, types, run, signature, mode)                                                                  \
  {name, types, 0, run, signature, .flow = FLOW_COLLECTIVE, .variant = mode}
#define ATOM(name, types, operation)                                                                                   \
  {"atom." name, types, ACCESS, ptx_run_atomic, .syntax = SYNTAX_ATOM, .variant = operation}
#define ATOM_AND_RED(name, types, operation)                                                                           \
  ATOM(name, types, operation), {                                                                                      \
    "red." name, types, ACCESS, ptx_run_atomic, .syntax = SYNTAX_RED, .variant = operation                             \
  }
#define SINCE(first_target, first_version) .target = (first_target), .version = (first_version)
#define CP_ASYNC(cache, smallest)                                                                                      \
  {"cp.async." cache ".global", 0,                                                                                     \
   MUST(SPACE) | MAY(HINT),     .syntax = SYNTAX_CP_ASYNC,                                                             \
   .variant = (smallest),       SINCE(80, 70)}
#define MMA(depth, type, half, since)                                                                                  \
  {"mma.sync.aligned.m16n8k" #depth ".row.col.f32." type "." type ".f32", .run = ptx_run_multiply_matrices,            \
   .syntax = SYNTAX_MMA_K##depth, .variant = half, since}

static const Form other_forms[] = {
    {"set", I32 | F32, MUST(COMPARISON) | MAY(LOGIC) | MAY(FTZ), .syntax = SYNTAX_SET,
     .source_types = UP_TO_32 | ANY_64},
    {"slct", UP_TO_32 | ANY_64, MAY(FTZ), .syntax = SYNTAX_SLCT, .source_types = S32 | F32},
    {"cvt", NUMBERS, MAY(ROUNDING) | MAY(INTEGRAL) | MAY(FTZ) | MAY(SAT), ptx_run_convert, .syntax = SYNTAX_CVT,
     .source_types = NUMBERS},
    {"cvta", U64, MUST(SPACE), .syntax = SYNTAX_TO_GENERIC},
    {"cvta.to", U64, MUST(SPACE), .syntax = SYNTAX_FROM_GENERIC},

    {"ld", STORABLE, ACCESS | MAY(VECTOR) | MAY(NC), ptx_run_load, .syntax = SYNTAX_LOAD},
    {"st", STORABLE, ACCESS | MAY(VECTOR), ptx_run_store, .syntax = SYNTAX_STORE},
    ATOM_AND_RED("add", I32 | U64, ATOMIC_ADD),
    ATOM_AND_RED("min", I32 | I64, ATOMIC_MIN),
    ATOM_AND_RED("max", I32 | I64, ATOMIC_MAX),
    ATOM_AND_RED("inc", U32, ATOMIC_INC),
    ATOM_AND_RED("dec", U32, ATOMIC_DEC),
    ATOM_AND_RED("and", B32 | B64, ATOMIC_AND),
    ATOM_AND_RED("or", B32 | B64, ATOMIC_OR),
    ATOM_AND_RED("xor", B32 | B64, ATOMIC_XOR),
    ATOM("exch", B32 | B64, ATOMIC_EXCH),
    ATOM("cas", B32 | B64, ATOMIC_CAS),
    {"membar", 0, MUST(SCOPE), ptx_run_fence, .syntax = SYNTAX_FENCE},
    {"fence", 0, MUST(SCOPE) | MAY(ORDER), ptx_run_fence, .syntax = SYNTAX_FENCE},
    {"griddepcontrol.wait", .run = ptx_run_wait_for_grid, .signature = "=", SINCE(90, 78)},
    {"griddepcontrol.launch_dependents", .run = ptx_run_launch_dependents, .signature = "=", SINCE(90, 78)},
    {"ldmatrix.sync.aligned.m8n8", B16, MUST(MATRICES) | MAY(TRANS) | MUST(SPACE), ptx_run_load_matrices,
     .syntax = SYNTAX_LDMATRIX, SINCE(75, 65)},
    CP_ASYNC("ca", 4), // of its two state spaces, the second is a part of the name
    CP_ASYNC("cg", 16),
    {"cp.async.commit_group", .run = ptx_run_commit_copies, .signature = "=", SINCE(80, 70)},
    {"cp.async.wait_group", .run = ptx_run_wait_for_groups, .syntax = SYNTAX_WAIT_GROUP, SINCE(80, 70)},
    {"cp.async.wait_all", .run = ptx_run_wait_for_all, .signature = "=", SINCE(80, 70)},

    BARRIER("sync", 0, "=w", 0),
    BARRIER("red.popc", U32, "w=wp", VOTE_COUNT),
    BARRIER("red.and", PRED, "p=wp", VOTE_ALL),
    BARRIER("red.or", PRED, "p=wp", VOTE_ANY),
    COLLECTIVE("bar.warp.sync", 0, ptx_run_warp_barrier, "=w", 0),
    COLLECTIVE("shfl.sync.up", B32, ptx_run_shuffle, "wp=wwww", SHUFFLE_UP),
    COLLECTIVE("shfl.sync.down", B32, ptx_run_shuffle, "wp=wwww", SHUFFLE_DOWN),
    COLLECTIVE("shfl.sync.bfly", B32, ptx_run_shuffle, "wp=wwww", SHUFFLE_BUTTERFLY),
    COLLECTIVE("shfl.sync.idx", B32, ptx_run_shuffle, "wp=wwww", SHUFFLE_INDEX),
    COLLECTIVE("vote.sync.all", PRED, ptx_run_vote, "p=pw", VOTE_ALL),
    COLLECTIVE("vote.sync.any", PRED, ptx_run_vote, "p=pw", VOTE_ANY),
    COLLECTIVE("vote.sync.uni", PRED, ptx_run_vote, "p=pw", VOTE_UNIFORM),
    COLLECTIVE("vote.sync.ballot", B32, ptx_run_vote, "w=pw", VOTE_BALLOT),
    {"activemask", B32, .run = ptx_run_active_mask, .signature = "w="},

    {"bra", 0, MAY(HINT), .syntax = SYNTAX_BRA, .flow = FLOW_BRANCH},
    {"brx.idx", 0, MAY(HINT), .syntax = SYNTAX_BRX, .flow = FLOW_BRANCH},
    {"ret", 0, MAY(HINT), .signature = "=", .flow = FLOW_EXIT},
    {"exit", .signature = "=", .flow = FLOW_EXIT},
    {"trap", .run = ptx_run_trap, .signature = "="},
    {0},
};

// These have few variations, and so each is named by its whole mnemonic.
static const Form whole_forms[] = {
    {"cvt.f32.f16", .run = ptx_run_widen, .signature = "w=h", .variant = HALF_F16},
    {"cvt.f32.bf16", .run = ptx_run_widen, .signature = "w=h", .variant = HALF_BF16, SINCE(80, 71)},
    {"cvt.rn.f16.f32", .run = ptx_run_narrow, .signature = "h=w", .variant = HALF_F16},
    {"cvt.rn.bf16.f32", .run = ptx_run_narrow, .signature = "h=w", .variant = HALF_BF16, SINCE(80, 70)},
    {"cvt.rn.f16x2.f32", .run = ptx_run_narrow, .signature = "w=ww", .variant = HALF_F16, SINCE(80, 70)},
    {"cvt.rn.bf16x2.f32", .run = ptx_run_narrow, .signature = "w=ww", .variant = HALF_BF16, SINCE(80, 70)},
    MMA(8, "f16", HALF_F16, SINCE(75, 65)),
    MMA(8, "bf16", HALF_BF16, SINCE(80, 70)),
    MMA(16, "f16", HALF_F16, SINCE(80, 70)),
    MMA(16, "bf16", HALF_BF16, SINCE(80, 70)),
    {"cvt.rna.tf32.f32", .run = ptx_run_round_to_tf32, .signature = "w=w", SINCE(80, 70)},
    {"mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", .run = ptx_run_multiply_tf32, .syntax = SYNTAX_MMA_K16,
     SINCE(80, 70)},
    {0},
};

typedef struct {
  const char *words; // any of them
  ModifierKind kind;
  int value;
  const char *opcodes; // if it is a modifier of only these; for others it is part of the name
} Modifier;

static const Modifier modifiers[] = {
    {"rn", MODIFIER_ROUNDING, FE_TONEAREST, NULL},
    {"rz", MODIFIER_ROUNDING, FE_TOWARDZERO, NULL},
    {"rm", MODIFIER_ROUNDING, FE_DOWNWARD, NULL},
    {"rp", MODIFIER_ROUNDING, FE_UPWARD, NULL},
    {"rni", MODIFIER_INTEGRAL, INTEGRAL_NEAREST, NULL},
    {"rzi", MODIFIER_INTEGRAL, INTEGRAL_ZERO, NULL},
    {"rmi", MODIFIER_INTEGRAL, INTEGRAL_DOWN, NULL},
    {"rpi", MODIFIER_INTEGRAL, INTEGRAL_UP, NULL},
    {"ftz", MODIFIER_FTZ, true, NULL},
    {"sat", MODIFIER_SAT, true, NULL},
    {"eq", MODIFIER_COMPARISON, EQUAL, NULL},
    {"ne", MODIFIER_COMPARISON, LESS | GREATER, NULL},
    {"lt lo", MODIFIER_COMPARISON, LESS, "set setp"},
    {"le ls", MODIFIER_COMPARISON, LESS | EQUAL, NULL},
    {"gt hi", MODIFIER_COMPARISON, GREATER, "set setp"},
    {"ge hs", MODIFIER_COMPARISON, GREATER | EQUAL, NULL},
    {"equ", MODIFIER_COMPARISON, UNORDERED | EQUAL, NULL},
    {"neu", MODIFIER_COMPARISON, UNORDERED | LESS | GREATER, NULL},
    {"ltu", MODIFIER_COMPARISON, UNORDERED | LESS, NULL},
    {"leu", MODIFIER_COMPARISON, UNORDERED | LESS | EQUAL, NULL},
    {"gtu", MODIFIER_COMPARISON, UNORDERED | GREATER, NULL},
    {"geu", MODIFIER_COMPARISON, UNORDERED | GREATER | EQUAL, NULL},
    {"num", MODIFIER_COMPARISON, LESS | EQUAL | GREATER, NULL},
    {"nan", MODIFIER_COMPARISON, UNORDERED, NULL},
    {"and", MODIFIER_LOGIC, LOGIC_AND, "set setp"},
    {"or", MODIFIER_LOGIC, LOGIC_OR, "set setp"},
    {"xor", MODIFIER_LOGIC, LOGIC_XOR, "set setp"},
    {"global", MODIFIER_SPACE, SPACE_GLOBAL, NULL},
    {"const", MODIFIER_SPACE, SPACE_CONST, NULL},
    {"shared shared::cta", MODIFIER_SPACE, SPACE_SHARED, NULL},
    {"local", MODIFIER_SPACE, SPACE_LOCAL, NULL},
    {"param param::entry", MODIFIER_SPACE, SPACE_PARAM, NULL},
    {"v2", MODIFIER_VECTOR, 2, NULL},
    {"v4", MODIFIER_VECTOR, 4, NULL},
    {"x1", MODIFIER_MATRICES, 1, NULL},
    {"x2", MODIFIER_MATRICES, 2, NULL},
    {"x4", MODIFIER_MATRICES, 4, NULL},
    {"trans", MODIFIER_TRANS, true, NULL},
    {"nc", MODIFIER_NC, true, NULL},
    {"weak volatile", MODIFIER_ORDER, ORDER_PLAIN, "ld st"}, // volatile accesses race like any others
    {"relaxed acquire", MODIFIER_ORDER, ORDER_ATOMIC, NULL},
    {"release acq_rel sc", MODIFIER_ORDER, ORDER_RELEASE, NULL},
    {"gpu sys gl", MODIFIER_SCOPE, SCOPE_DEVICE, NULL},
    {"cta", MODIFIER_SCOPE, SCOPE_BLOCK, NULL},
    {"ca cg cs lu cv", MODIFIER_HINT, 0, "ld"},
    {"L2::64B L2::128B L2::256B", MODIFIER_HINT, 0, "ld cp"},
    {"wb cg cs wt", MODIFIER_HINT, 0, "st"},
    {"L1::evict_normal L1::evict_first L1::evict_last L1::no_allocate", MODIFIER_HINT, 0, "ld st"},
    {"uni", MODIFIER_HINT, 0, "bra brx ret"},
    {"aligned", MODIFIER_HINT, 0, "barrier"},
};

// Its position among words with spaces between them, or -1.
static int position_in(const char *words, const char *word, size_t length) {
  for (int position = 0; *words; position++) {
    size_t size = strcspn(words, " ");
    if (size == length && !memcmp(words, word, length))
      return position;
    words += size + (words[size] == ' ');
  }
  return -1;
}

int ptx_type_named(const char *text, size_t length) {
  return position_in("pred b8 u8 s8 b16 u16 s16 b32 u32 s32 f32 b64 u64 s64 f64", text, length);
}

static const Modifier *find_modifier(const char *word, size_t length, const char *opcode) {
  for (const Modifier *modifier = modifiers; modifier < modifiers + COUNT_OF(modifiers); modifier++)
    if (position_in(modifier->words, word, length) >= 0 &&
        (!modifier->opcodes || position_in(modifier->opcodes, opcode, strcspn(opcode, ".")) >= 0))
      return modifier;
  return NULL;
}

int ptx_space_named(const char *text, size_t length) {
  const Modifier *modifier = find_modifier(text, length, "");
  return modifier && modifier->kind == MODIFIER_SPACE ? modifier->value : -1;
}

static const Form *find_form(const Form *form, const char *name, const Mnemonic *mnemonic, int type_count) {
  for (; form->name; form++)
    if (!strcmp(form->name, name) && type_count == (form->types != 0) + (form->source_types != 0) &&
        (type_count < 1 || form->types >> mnemonic->type & 1) &&
        (type_count < 2 || form->source_types >> mnemonic->source_type & 1) &&
        !(mnemonic->modifiers & ~form->modifiers) && !(form->modifiers >> MODIFIER_KINDS & ~mnemonic->modifiers))
      return form;
  return NULL;
}

bool ptx_parse_mnemonic(const char *text, size_t length, Mnemonic *mnemonic) {
  char name[100] = "";
  if (length >= sizeof name)
    return false;
  *mnemonic = (Mnemonic){0};
  memcpy(name, text, length);
  mnemonic->form = find_form(whole_forms, name, mnemonic, 0);
  if (mnemonic->form)
    return true;
  name[0] = 0;
  int type_count = 0;
  for (const char *word = text, *end = text + length; word <= end;) {
    const char *dot = memchr(word, '.', end - word);
    size_t size = (dot ? dot : end) - word;
    int type = word == text ? -1 : ptx_type_named(word, size);
    const Modifier *modifier = word == text ? NULL : find_modifier(word, size, name);
    if (type >= 0) {
      *(type_count++ ? &mnemonic->source_type : &mnemonic->type) = type;
    } else if (modifier && (modifier->kind == MODIFIER_HINT || !(mnemonic->modifiers >> modifier->kind & 1))) {
      mnemonic->modifiers |= 1U << modifier->kind;
      mnemonic->values[modifier->kind] = modifier->value;
    } else {
      strncat(name, word - (word != text), size + (word != text));
    }
    word += size + 1;
  }
  mnemonic->form = find_form(ptx_arithmetic_forms, name, mnemonic, type_count);
  if (!mnemonic->form)
    mnemonic->form = find_form(other_forms, name, mnemonic, type_count);
  return mnemonic->form != NULL;
}

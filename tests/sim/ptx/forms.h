// The instructions that the executor knows. A mnemonic such as ld.global.nc.v4.f32 is a name, modifiers and types; it
// is known if some form has its name and allows the rest.
#ifndef NNCC_PTX_FORMS_H
#define NNCC_PTX_FORMS_H

#include "machine.h"

// Kinds of modifier. A mnemonic has at most one of each, but for the hints.
typedef enum {
  MODIFIER_ROUNDING,
  MODIFIER_INTEGRAL, // rounding to a whole number
  MODIFIER_FTZ,
  MODIFIER_SAT,
  MODIFIER_COMPARISON,
  MODIFIER_LOGIC,
  MODIFIER_SPACE,
  MODIFIER_VECTOR,
  MODIFIER_MATRICES,
  MODIFIER_TRANS,
  MODIFIER_NC,
  MODIFIER_ORDER,
  MODIFIER_SCOPE,
  MODIFIER_HINT, // changes nothing here
  MODIFIER_KINDS,
} ModifierKind;

#define MAY(kind) (1U << MODIFIER_##kind)
#define MUST(kind) (MAY(kind) | MAY(kind) << MODIFIER_KINDS)

// Values of modifiers, and variants of forms.
typedef enum { INTEGRAL_NONE, INTEGRAL_NEAREST, INTEGRAL_ZERO, INTEGRAL_DOWN, INTEGRAL_UP } Integral;
typedef enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 } Relation;
typedef enum { LOGIC_NONE, LOGIC_AND, LOGIC_OR, LOGIC_XOR } Logic;
typedef enum { ORDER_PLAIN, ORDER_ATOMIC, ORDER_RELEASE } Order;
typedef enum { SCOPE_DEVICE, SCOPE_BLOCK } Scope;
typedef enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX } Shuffle;
typedef enum { VOTE_ALL, VOTE_ANY, VOTE_UNIFORM, VOTE_BALLOT, VOTE_COUNT } Vote;
typedef enum {
  ATOMIC_ADD,
  ATOMIC_MIN,
  ATOMIC_MAX,
  ATOMIC_INC,
  ATOMIC_DEC,
  ATOMIC_AND,
  ATOMIC_OR,
  ATOMIC_XOR,
  ATOMIC_EXCH,
  ATOMIC_CAS,
} Atomic;

// Sets of types.
enum {
  PRED = 1 << TYPE_PRED,
  B16 = 1 << TYPE_B16,
  U16 = 1 << TYPE_U16,
  S16 = 1 << TYPE_S16,
  B32 = 1 << TYPE_B32,
  U32 = 1 << TYPE_U32,
  S32 = 1 << TYPE_S32,
  F32 = 1 << TYPE_F32,
  B64 = 1 << TYPE_B64,
  U64 = 1 << TYPE_U64,
  S64 = 1 << TYPE_S64,
  F64 = 1 << TYPE_F64,
  I16 = U16 | S16,
  I32 = U32 | S32,
  I64 = U64 | S64,
  UP_TO_32 = B16 | I16 | B32 | I32 | F32,
  ANY_64 = B64 | I64 | F64,
  NUMBERS = 1 << TYPE_U8 | 1 << TYPE_S8 | I16 | I32 | I64 | F32 | F64,
  STORABLE = ((1 << TYPE_COUNT) - 1) & ~PRED,
};

// How the operands are written, and so which function of decode.c reads them.
typedef enum {
  SYNTAX_SIGNATURE,
  SYNTAX_SETP,
  SYNTAX_SET,
  SYNTAX_SLCT,
  SYNTAX_MOV,
  SYNTAX_CVT,
  SYNTAX_TO_GENERIC,
  SYNTAX_FROM_GENERIC,
  SYNTAX_LOAD,
  SYNTAX_STORE,
  SYNTAX_ATOM,
  SYNTAX_RED,
  SYNTAX_FENCE,
  SYNTAX_CP_ASYNC,
  SYNTAX_WAIT_GROUP,
  SYNTAX_LDMATRIX,
  SYNTAX_MMA_K8,
  SYNTAX_MMA_K16, // also for 8 terms of TF32, which fill as many registers
  SYNTAX_BARRIER,
  SYNTAX_BRA,
  SYNTAX_BRX,
} Syntax;

typedef struct {
  const char *name;
  unsigned types;     // empty if it has none
  unsigned modifiers; // from MAY and MUST
  Handler *run;
  // Results, `=`, and sources. Each is p for a predicate, h for 16 bits, w for 32, d for 64, or u or s for the type's
  // own width, of which the handler sees 32 bits, unsigned or signed. A second result is optional, and written after a
  // `|`.
  const char *signature;
  Syntax syntax;
  unsigned source_types; // if it has a second type
  Flow flow;
  int variant;
  int target, version; // the first that have it, as in PtxModule
} Form;

typedef struct {
  const Form *form;
  Type type, source_type;
  unsigned modifiers;
  int values[MODIFIER_KINDS]; // 0 for those that it lacks
} Mnemonic;

// False if it is not known.
bool ptx_parse_mnemonic(const char *text, size_t length, Mnemonic *mnemonic);
// These take a word without its dot, and give -1 for any other.
int ptx_type_named(const char *text, size_t length);
int ptx_space_named(const char *text, size_t length);

// arithmetic.c; the list ends with an empty form.
extern const Form ptx_arithmetic_forms[];
// convert.c
Handler ptx_run_convert, ptx_run_widen, ptx_run_narrow, ptx_run_pack, ptx_run_unpack;
// access.c
Handler ptx_run_load, ptx_run_store, ptx_run_atomic, ptx_run_fence, ptx_run_wait_for_grid, ptx_run_launch_dependents;
// async.c
Handler ptx_run_copy_source, ptx_run_copy_destination, ptx_run_commit_copies, ptx_run_wait_for_groups,
    ptx_run_wait_for_all;
// matrix.c
Handler ptx_run_load_matrices, ptx_run_multiply_matrices, ptx_run_multiply_tf32, ptx_run_round_to_tf32;
// collective.c
Handler ptx_run_shuffle, ptx_run_vote, ptx_run_warp_barrier, ptx_run_active_mask, ptx_run_trap;

#endif

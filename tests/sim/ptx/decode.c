// Turns a PTX instruction into steps that handlers can run. Most become one. The rarer ways to write an operation, such
// as 16-bit sources or a negated predicate, become several, so that no handler needs to know of them.
#include "parser.h"

static const Mnemonic *find_mnemonic(Parser *parser, Text text) {
  Mnemonic *mnemonic = ptx_table_get(&parser->mnemonics, text);
  if (!mnemonic) {
    mnemonic = NEW(parser->scratch, Mnemonic);
    if (!ptx_parse_mnemonic(text.start, text.length, mnemonic))
      ptx_refuse(parser, "unknown instruction '%.*s'", SHOWN(text));
    ptx_table_set(&parser->mnemonics, parser->scratch, text, mnemonic);
  }
  return mnemonic;
}

static const Mnemonic *named(Parser *parser, const char *name) {
  return find_mnemonic(parser, (Text){name, strlen(name)});
}

static Instruction start(const Mnemonic *mnemonic) {
  const int *values = mnemonic->values;
  return (Instruction){.run = mnemonic->form->run,
                       .flow = mnemonic->form->flow,
                       .variant = mnemonic->form->variant,
                       .type = mnemonic->type,
                       .source_type = mnemonic->source_type,
                       .detail = values[MODIFIER_COMPARISON],
                       .rounding = values[MODIFIER_ROUNDING],
                       .elements = values[MODIFIER_VECTOR] ? values[MODIFIER_VECTOR] : 1,
                       .space = values[MODIFIER_SPACE],
                       .flushes = values[MODIFIER_FTZ],
                       .saturates = values[MODIFIER_SAT],
                       .is_atomic = values[MODIFIER_ORDER] != ORDER_PLAIN,
                       .is_read_only = values[MODIFIER_NC]};
}

static void add_source(Instruction *step, Operand source) { step->operands[step->operand_count++] = source; }

static void add_result(const Parser *parser, Instruction *step, Operand result) {
  add_source(step, result);
  step->result_count++;
  step->wide_result = parser->register_bits.items[result] == 64;
}

static void append(Parser *parser, Instruction step) {
  step.line = parser->statement_line;
  step.is_counted = parser->kernel->instructions.count == parser->first_step;
  PUSH(parser->module->arena, parser->kernel->instructions, step);
}

// For a step that has an effect. Those that only prepare for one run in all lanes.
static void append_guarded(Parser *parser, Instruction step) {
  step.guard = parser->guard;
  step.guard_is_negated = parser->guard_is_negated;
  append(parser, step);
}

static int bits_of_letter(char letter, Type type) {
  return letter == 'p' ? 1 : letter == 'h' ? 16 : letter == 'w' ? 32 : letter == 'd' ? 64 : bits_of(type);
}

static Instruction step_of(Parser *parser, const char *name, Operand result, Operand a, Operand b, Operand c) {
  Instruction step = start(named(parser, name));
  add_result(parser, &step, result);
  add_source(&step, a);
  add_source(&step, b);
  add_source(&step, c);
  return step;
}

Operand ptx_compute(Parser *parser, const char *name, Operand a, Operand b) {
  Operand result = ptx_new_register(parser, bits_of(named(parser, name)->type));
  append(parser, step_of(parser, name, result, a, b, NO_OPERAND));
  return result;
}

static Operand next_source(Parser *parser, int bits, Fit fit) {
  ptx_expect(parser, ",");
  return ptx_take_source(parser, bits, fit);
}

static void read_sources(Parser *parser, Instruction *step, const char *signature) {
  for (const char *letter = strchr(signature, '=') + 1; *letter; letter++) {
    if (letter != signature + 1)
      ptx_expect(parser, ",");
    int bits = bits_of_letter(*letter, step->type);
    Operand source = ptx_take_source(parser, bits, EXACTLY);
    if (bits == 16 && *letter != 'h')
      source = ptx_compute(parser, *letter == 's' ? "cvt.s32.s16" : "cvt.u32.u16", source, NO_OPERAND);
    add_source(step, source);
  }
}

static void read_by_signature(Parser *parser, const Mnemonic *mnemonic) {
  Instruction step = start(mnemonic);
  const char *signature = mnemonic->form->signature;
  for (const char *letter = signature; *letter != '='; letter++) {
    int bits = bits_of_letter(*letter, step.type);
    bool is_written = letter == signature || ptx_accept(parser, "|");
    add_result(parser, &step, is_written ? ptx_take_result(parser, bits, EXACTLY) : ptx_new_register(parser, bits));
  }
  read_sources(parser, &step, signature);
  append_guarded(parser, step);
  if (step.saturates && is_float(step.type))
    append_guarded(parser, step_of(parser, "cvt.sat.f32.f32", step.operands[0], step.operands[0], 0, 0));
}

// Comparisons

static Instruction read_comparison(Parser *parser, const Mnemonic *mnemonic, Type type, Operand result) {
  const Form *form = ptx_arithmetic_forms;
  while (form->syntax != SYNTAX_SETP || !(form->types >> type & 1))
    form++;
  Instruction step = start(mnemonic);
  step.run = form->run;
  step.type = type;
  add_result(parser, &step, result);
  read_sources(parser, &step, form->signature);
  return step;
}

// The comparison and its opposite, each combined with a third source if there is one.
static void read_both_outcomes(Parser *parser, const Mnemonic *mnemonic, Type type, Operand outcomes[2]) {
  static const char *const combiners[] = {[LOGIC_AND] = "and.pred", [LOGIC_OR] = "or.pred", [LOGIC_XOR] = "xor.pred"};
  outcomes[0] = ptx_new_register(parser, 1);
  append(parser, read_comparison(parser, mnemonic, type, outcomes[0]));
  outcomes[1] = ptx_compute(parser, "not.pred", outcomes[0], NO_OPERAND);
  Logic logic = mnemonic->values[MODIFIER_LOGIC];
  Operand third = logic ? next_source(parser, 1, EXACTLY) : NO_OPERAND;
  for (int i = 0; logic && i < 2; i++)
    outcomes[i] = ptx_compute(parser, combiners[logic], outcomes[i], third);
}

static void read_setp(Parser *parser, const Mnemonic *mnemonic) {
  Operand first = ptx_take_result(parser, 1, EXACTLY), outcomes[2];
  Operand second = ptx_accept(parser, "|") ? ptx_take_result(parser, 1, EXACTLY) : NO_OPERAND;
  if (!second && !mnemonic->values[MODIFIER_LOGIC]) {
    append_guarded(parser, read_comparison(parser, mnemonic, mnemonic->type, first));
    return;
  }
  read_both_outcomes(parser, mnemonic, mnemonic->type, outcomes);
  if (parser->guard == first)
    parser->guard = ptx_compute(parser, "mov.pred", first, NO_OPERAND);
  append_guarded(parser, step_of(parser, "mov.pred", first, outcomes[0], 0, 0));
  if (second)
    append_guarded(parser, step_of(parser, "mov.pred", second, outcomes[1], 0, 0));
}

static void read_set(Parser *parser, const Mnemonic *mnemonic) {
  Operand result = ptx_take_result(parser, 32, EXACTLY), outcomes[2];
  read_both_outcomes(parser, mnemonic, mnemonic->source_type, outcomes);
  Operand truth = ptx_constant(parser, is_float(mnemonic->type) ? 0x3f800000 : UINT32_MAX, 32);
  append_guarded(parser, step_of(parser, "selp.b32", result, truth, ptx_constant(parser, 0, 32), outcomes[0]));
}

static void read_slct(Parser *parser, const Mnemonic *mnemonic) {
  int bits = bits_of(mnemonic->type);
  Operand result = ptx_take_result(parser, bits, EXACTLY), choice = ptx_new_register(parser, 1);
  Operand a = next_source(parser, bits, EXACTLY);
  Operand b = next_source(parser, bits, EXACTLY);
  Operand c = next_source(parser, 32, EXACTLY);
  Instruction test = step_of(parser, is_float(mnemonic->source_type) ? "setp.ge.f32" : "setp.ge.s32", choice, c,
                             ptx_constant(parser, 0, 32), NO_OPERAND);
  test.flushes = mnemonic->values[MODIFIER_FTZ];
  append(parser, test);
  append_guarded(parser, step_of(parser, bits == 64 ? "selp.b64" : "selp.b32", result, a, b, choice));
}

// Moves and conversions

// Of the list in braces that comes next.
static int count_parts(Parser *parser, int bits) {
  int count = 1;
  for (const char *at = parser->rest; *at && *at != '}' && *at != ';'; at++)
    count += *at == ',';
  if ((count != 2 && count != 4) || bits / count < 8)
    ptx_refuse(parser, "%d bits cannot be split into %d parts", bits, count);
  return count;
}

static void read_elements(Parser *parser, Instruction *step, bool are_results, int bits, Fit fit) {
  bool has_braces = step->elements > 1 || ptx_sees(parser, "{");
  if (has_braces)
    ptx_expect(parser, "{");
  for (int i = 0; i < step->elements; i++) {
    if (i > 0)
      ptx_expect(parser, ",");
    if (!are_results) {
      add_source(step, ptx_take_source(parser, bits, fit));
      continue;
    }
    bool was_wide = step->wide_result;
    add_result(parser, step, ptx_take_result(parser, bits, fit));
    if (i > 0 && step->wide_result != was_wide)
      ptx_refuse(parser, "the registers of a vector differ in width");
  }
  if (has_braces)
    ptx_expect(parser, "}");
}

static void read_mov(Parser *parser, const Mnemonic *mnemonic) {
  Instruction step = start(mnemonic);
  int bits = bits_of(step.type);
  if (ptx_sees(parser, "{")) {
    step.run = ptx_run_unpack;
    step.elements = count_parts(parser, bits);
    read_elements(parser, &step, true, bits / step.elements, EXACTLY);
    add_source(&step, next_source(parser, bits, EXACTLY));
  } else {
    add_result(parser, &step, ptx_take_result(parser, bits, EXACTLY));
    ptx_expect(parser, ",");
    if (ptx_sees(parser, "{")) {
      step.run = ptx_run_pack;
      step.elements = count_parts(parser, bits);
    }
    read_elements(parser, &step, false, bits / step.elements, EXACTLY);
  }
  append_guarded(parser, step);
}

static void read_cvt(Parser *parser, const Mnemonic *mnemonic) {
  Instruction step = start(mnemonic);
  Type to = step.type, from = step.source_type;
  bool needs_rounding = is_float(to) && (!is_float(from) || bits_of(to) < bits_of(from));
  bool needs_integral = is_float(from) && !is_float(to), may_be_integral = is_float(from) && to == from;
  step.variant = mnemonic->values[MODIFIER_INTEGRAL];
  if (needs_rounding != ((mnemonic->modifiers & MAY(ROUNDING)) != 0) ||
      (needs_integral != (step.variant != INTEGRAL_NONE) && !may_be_integral))
    ptx_refuse(parser, "this conversion takes %s",
               needs_rounding   ? ".rn, .rz, .rm or .rp"
               : needs_integral ? ".rni, .rzi, .rmi or .rpi"
                                : "no such rounding");
  add_result(parser, &step, ptx_take_result(parser, bits_of(to), OR_WIDER));
  add_source(&step, next_source(parser, bits_of(from), OR_WIDER));
  append_guarded(parser, step);
}

// Global and const addresses are generic as they are.
static void read_cvta(Parser *parser, const Mnemonic *mnemonic) {
  Operand result = ptx_take_result(parser, 64, EXACTLY);
  Operand address = next_source(parser, 64, EXACTLY);
  if (mnemonic->values[MODIFIER_SPACE] < SPACE_SHARED) {
    append_guarded(parser, step_of(parser, "mov.b64", result, address, 0, 0));
    return;
  }
  Operand window = ptx_constant(parser, GENERIC_WINDOW, 64);
  if (mnemonic->form->syntax == SYNTAX_TO_GENERIC)
    append_guarded(parser,
                   step_of(parser, "or.b64", result, ptx_compute(parser, "cvt.u64.u32", address, 0), window, 0));
  else
    append_guarded(parser, step_of(parser, "sub.u64", result, address, window, 0));
}

// Memory

static void append_fence(Parser *parser, const Mnemonic *mnemonic) {
  append_guarded(parser, (Instruction){.run = ptx_run_fence, .variant = mnemonic->values[MODIFIER_SCOPE]});
}

static void read_access(Parser *parser, const Mnemonic *mnemonic) {
  Instruction step = start(mnemonic);
  Syntax syntax = mnemonic->form->syntax;
  int bits = bits_of(step.type);
  step.is_atomic |= syntax == SYNTAX_ATOM || syntax == SYNTAX_RED;
  if (step.elements * bits > 128)
    ptx_refuse(parser, "an access is wider than 16 bytes");
  if (step.is_read_only && step.space != SPACE_GLOBAL)
    ptx_refuse(parser, ".nc is only for global memory");
  if (syntax != SYNTAX_LOAD && (step.space == SPACE_CONST || step.space == SPACE_PARAM))
    ptx_refuse(parser, "%s memory cannot be written", ptx_space_names[step.space]);

  Fit fit = syntax == SYNTAX_LOAD || syntax == SYNTAX_STORE ? OR_WIDER : EXACTLY;
  if (syntax == SYNTAX_LOAD || syntax == SYNTAX_ATOM) {
    read_elements(parser, &step, true, bits, fit);
    ptx_expect(parser, ",");
  }
  add_source(&step, ptx_take_address(parser, &step));
  if (syntax != SYNTAX_LOAD) {
    ptx_expect(parser, ",");
    read_elements(parser, &step, false, bits, fit);
  }
  if (syntax == SYNTAX_ATOM && step.variant == ATOMIC_CAS)
    add_source(&step, next_source(parser, bits, fit));
  if (mnemonic->values[MODIFIER_ORDER] == ORDER_RELEASE)
    append_fence(parser, mnemonic);
  append_guarded(parser, step);
}

static void require_shared(Parser *parser, const Instruction *step) {
  if (step->space != SPACE_SHARED)
    ptx_refuse(parser, "this instruction is for shared memory, not %s", ptx_space_names[step->space]);
}

static void read_cp_async(Parser *parser, const Mnemonic *mnemonic) {
  Instruction load = {.run = ptx_run_copy_source, .type = TYPE_B32, .space = SPACE_GLOBAL};
  Instruction store = {.run = ptx_run_copy_destination, .type = TYPE_B32, .space = mnemonic->values[MODIFIER_SPACE]};
  require_shared(parser, &store);
  add_source(&store, ptx_take_address(parser, &store));
  ptx_expect(parser, ",");
  Operand source = ptx_take_address(parser, &load);
  ptx_expect(parser, ",");
  int width = (int)ptx_take_integer(parser, 0, INT32_MAX), smallest = mnemonic->form->variant;
  if (width < smallest || width > 16 || width & (width - 1))
    ptx_refuse(parser, "this cp.async copies %s bytes, not %d", smallest == 16 ? "16" : "4, 8 or 16", width);
  load.elements = store.elements = width / 4;
  for (int i = 0; i < load.elements; i++) {
    add_result(parser, &load, ptx_new_register(parser, 32));
    add_source(&store, load.operands[i]);
  }
  add_source(&load, source);
  add_source(&load, ptx_accept(parser, ",") ? ptx_take_source(parser, 32, EXACTLY) : ptx_constant(parser, width, 32));
  append_guarded(parser, load);
  append_guarded(parser, store);
}

static void read_wait_group(Parser *parser, const Mnemonic *mnemonic) {
  Instruction step = start(mnemonic);
  step.detail = ptx_take_integer(parser, 0, INT32_MAX);
  append_guarded(parser, step);
}

// Matrices

static void read_fragment(Parser *parser, Instruction *step, bool is_result, int registers) {
  if (!is_result)
    ptx_expect(parser, ",");
  if (!ptx_sees(parser, "{"))
    ptx_refuse_token(parser, "'{'");
  step->elements = registers;
  read_elements(parser, step, is_result, 32, EXACTLY);
}

static void read_ldmatrix(Parser *parser, const Mnemonic *mnemonic) {
  Instruction step = start(mnemonic);
  require_shared(parser, &step);
  read_fragment(parser, &step, true, mnemonic->values[MODIFIER_MATRICES]);
  ptx_expect(parser, ",");
  add_source(&step, ptx_take_address(parser, &step));
  step.elements = 8; // of the row at each address
  step.transposes = mnemonic->values[MODIFIER_TRANS];
  append_guarded(parser, step);
}

static void read_mma(Parser *parser, const Mnemonic *mnemonic, int depth) {
  Instruction step = start(mnemonic);
  read_fragment(parser, &step, true, 4);
  read_fragment(parser, &step, false, depth / 4);
  read_fragment(parser, &step, false, depth / 8);
  read_fragment(parser, &step, false, 4);
  step.elements = depth;
  append_guarded(parser, step);
}

// Control

// All threads must wait at one instruction, so the barrier's number adds nothing.
static void read_barrier(Parser *parser, const Mnemonic *mnemonic) {
  int commas = 0;
  for (const char *at = parser->token.text.start; *at && *at != ';'; at++)
    commas += *at == ',';
  if (commas == (int)strlen(mnemonic->form->signature) - 1)
    ptx_refuse(parser, "a barrier with a thread count is not supported");
  read_by_signature(parser, mnemonic);
}

static void read_branch(Parser *parser, const Mnemonic *mnemonic) {
  Instruction step = start(mnemonic);
  if (mnemonic->form->syntax == SYNTAX_BRA) {
    step.detail = parser->kernel->targets.count;
    ptx_take_target(parser);
  } else {
    add_source(&step, ptx_take_source(parser, 32, EXACTLY));
    ptx_expect(parser, ",");
    Text name = ptx_take_name(parser);
    const Symbol *targets = ptx_look_up(&parser->symbols, name);
    if (!targets || targets->kind != SYMBOL_TARGETS || targets->count > UINT16_MAX)
      ptx_refuse(parser, "'%.*s' is not a list of up to %d .branchtargets", SHOWN(name), UINT16_MAX);
    step.detail = targets->first;
    step.elements = targets->count;
  }
  append_guarded(parser, step);
}

static void check_availability(Parser *parser, Text name, const Form *form) {
  static const Form keeps_nan = {.target = 80, .version = 70}; // arithmetic.def has no column for these
  const PtxModule *module = parser->module;
  if (strstr(form->name, ".NaN"))
    form = &keeps_nan;
  if (module->target < form->target)
    ptx_refuse(parser, "'%.*s' needs .target sm_%d or later, not sm_%d", SHOWN(name), form->target, module->target);
  if (module->version < form->version)
    ptx_refuse(parser, "'%.*s' needs .version %d.%d or later", SHOWN(name), form->version / 10, form->version % 10);
}

void ptx_read_instruction(Parser *parser, Text name) {
  const Mnemonic *mnemonic = find_mnemonic(parser, name);
  check_availability(parser, name, mnemonic->form);
  parser->first_step = parser->kernel->instructions.count;
  parser->statement_line = parser->line;
  switch (mnemonic->form->syntax) {
  case SYNTAX_SIGNATURE: read_by_signature(parser, mnemonic); break;
  case SYNTAX_SETP: read_setp(parser, mnemonic); break;
  case SYNTAX_SET: read_set(parser, mnemonic); break;
  case SYNTAX_SLCT: read_slct(parser, mnemonic); break;
  case SYNTAX_MOV: read_mov(parser, mnemonic); break;
  case SYNTAX_CVT: read_cvt(parser, mnemonic); break;
  case SYNTAX_TO_GENERIC:
  case SYNTAX_FROM_GENERIC: read_cvta(parser, mnemonic); break;
  case SYNTAX_LOAD:
  case SYNTAX_STORE:
  case SYNTAX_ATOM:
  case SYNTAX_RED: read_access(parser, mnemonic); break;
  case SYNTAX_FENCE: append_fence(parser, mnemonic); break;
  case SYNTAX_CP_ASYNC: read_cp_async(parser, mnemonic); break;
  case SYNTAX_WAIT_GROUP: read_wait_group(parser, mnemonic); break;
  case SYNTAX_LDMATRIX: read_ldmatrix(parser, mnemonic); break;
  case SYNTAX_MMA_K8: read_mma(parser, mnemonic, 8); break;
  case SYNTAX_MMA_K16: read_mma(parser, mnemonic, 16); break;
  case SYNTAX_BARRIER: read_barrier(parser, mnemonic); break;
  case SYNTAX_BRA:
  case SYNTAX_BRX: read_branch(parser, mnemonic); break;
  }
  ptx_expect(parser, ";");
}

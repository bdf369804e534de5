// Loads, stores and atomic operations: each finds its regions, checks its bounds and alignment, is counted, and only
// then moves data. The address is the operand after the results.
#include "access.h"
#include "forms.h"

// Lanes that are further apart make requests of their own, so that offsets fit in 32 bits.
#define REACH (UINT64_C(1) << 29)

INLINE bool is_in_window(Space space) { return space >= SPACE_SHARED; }

// As generic addresses.
INLINE void find_addresses(const Warp *warp, const Instruction *instruction, uint64_t *restrict addresses) {
  const uint32_t *rows = operand_row(warp, instruction, instruction->result_count);
  uint64_t offset = instruction->detail;
  if (is_in_window(instruction->space))
    for (int lane = 0; lane < LANES; lane++)
      addresses[lane] = GENERIC_WINDOW | (uint32_t)(rows[lane] + offset);
  else
    for (int lane = 0; lane < LANES; lane++)
      addresses[lane] = wide_lane(rows, lane) + offset;
}

INLINE Region *region_near(const Machine *machine, uint64_t address) {
  uint64_t index = ((address - GENERIC_WINDOW) >> SLOT_BITS) - 1;
  if (index < (uint64_t)machine->kernel->variables.count)
    return &machine->kernel->variables.items[index];
  return ptx_region_near(machine->device, address);
}

static _Noreturn void refuse_access(const Request *request, int lane, uint64_t address, PtxStatus status,
                                    const char *cause) {
  const Instruction *instruction = request->instruction;
  ptx_fault(request->warp, instruction, lane, status, "%s: a %s %s of %d bytes at %s", cause,
            ptx_space_names[instruction->space], request->effects & WRITES ? "write" : "read", request->size,
            ptx_describe_place(request->region, request->region ? address : address & ~GENERIC_WINDOW).text);
}

INLINE void check_region(const Request *request, int lane, uint64_t address) {
  const Instruction *instruction = request->instruction;
  const Region *region = request->region;
  if (!holds(region, address, request->size))
    refuse_access(request, lane, address, PTX_OUT_OF_BOUNDS, "out of bounds");
  if (instruction->space != SPACE_GENERIC && instruction->space != region->space)
    refuse_access(request, lane, address, PTX_OUT_OF_BOUNDS, "wrong state space");
  if (request->effects & WRITES && (region->space == SPACE_CONST || region->space == SPACE_PARAM))
    refuse_access(request, lane, address, PTX_OUT_OF_BOUNDS, "read-only memory");
}

// Activates those lanes that are in the region, and within reach of the first. Sets the request's base and pattern.
INLINE void shape_request(Request *request, const uint64_t *addresses, int first) {
  Warp *warp = request->warp;
  const Region *region = request->region;
  int width = width_of(request->instruction);
  uint64_t base = addresses[first] - region->start, last = region->size - request->size;
  uint64_t low = base > REACH ? base - REACH : 0, span = (last < base + REACH ? last : base + REACH) - low;
  uint64_t origin = region->start + low, strays = 0;
  for (int lane = 0; lane < LANES; lane++)
    strays |= (addresses[lane] - origin > span) & warp->enabled[lane];
  if (strays) {
    Lanes inside = 0;
    FOR_EACH_BIT (lane, warp->active)
      inside |= (Lanes)(addresses[lane] - origin <= span) << lane;
    ptx_activate(warp, inside);
  }

  _Alignas(64) Shape shape;
  shape.lanes = warp->active;
  shape.width = width;
  shape.cell_bytes = region->cell_bytes;
  shape.phase = addresses[first] % (region->space == SPACE_SHARED ? (width > 4 ? width : 4) : SECTOR_BYTES);
  for (int lane = 0; lane < LANES; lane++)
    shape.offsets[lane] = (int32_t)((uint32_t)(addresses[lane] - addresses[first]) & warp->enabled[lane]);
  if (region->space == SPACE_LOCAL) { // each thread has its own copy
    base += (warp->first_thread + first) * region->size;
    FOR_EACH_BIT (lane, warp->active) {
      if (addresses[lane] % width)
        refuse_access(request, lane, addresses[lane], PTX_MISALIGNED, "misaligned");
      shape.offsets[lane] += (int32_t)((lane - first) * region->size);
    }
  }
  request->base = base;
  request->pattern = ptx_find_pattern(warp->machine->device->patterns, &shape);
  if (request->pattern->misaligned && region->space != SPACE_LOCAL) {
    int lane = __builtin_ctz(request->pattern->misaligned);
    refuse_access(request, lane, addresses[lane], PTX_MISALIGNED, "misaligned");
  }
}

INLINE void count_request(const Request *request) {
  Machine *machine = request->warp->machine;
  const Pattern *pattern = request->pattern;
  Tally *tally = &machine->kernel->tallies[request->instruction - machine->kernel->instructions.items];
  tally->requests++;
  if (request->region->space == SPACE_GLOBAL) {
    machine->counts.global_requests++;
    machine->counts.global_sectors += pattern->sectors;
    machine->counts.uncoalesced += pattern->is_uncoalesced;
    tally->uncoalesced += pattern->is_uncoalesced;
  } else if (request->region->space == SPACE_SHARED) {
    machine->counts.shared_requests++;
    machine->counts.bank_conflicts += pattern->bank_conflicts;
    tally->bank_conflicts += pattern->bank_conflicts;
  }
}

// Nearly always, all lanes make one request.
VECTORISED static void access_memory(Warp *warp, const Instruction *instruction, int effects, int size,
                                     Transfer *transfer) {
  _Alignas(64) uint64_t addresses[LANES];
  find_addresses(warp, instruction, addresses);
  Lanes all = warp->active;
  for (Lanes left = all;; ptx_activate(warp, left)) {
    int first = __builtin_ctz(left);
    Request request = {warp, instruction, effects, size, .region = region_near(warp->machine, addresses[first])};
    check_region(&request, first, addresses[first]);
    if (warp->early && request.region->space == SPACE_GLOBAL)
      FOR_EACH_BIT (lane, warp->early & warp->active)
        refuse_access(&request, (int)lane, addresses[lane], PTX_RACE, "race: before griddepcontrol.wait");
    if (width_of(instruction) < request.region->cell_bytes)
      ptx_narrow_cells(request.region);
    shape_request(&request, addresses, first);
    if (effects) {
      ptx_record(&request);
      count_request(&request);
      transfer(&request);
    }
    left &= ~warp->active;
    if (!left)
      break;
  }
  if (warp->active != all)
    ptx_activate(warp, all);
}

void ptx_access(Warp *warp, const Instruction *instruction, int effects, int size, Transfer *transfer) {
  access_memory(warp, instruction, effects, size, transfer);
}

INLINE uint64_t read_value(const uint8_t *data, Type type) {
  uint64_t value = 0;
  memcpy(&value, data, bits_of(type) / 8);
  return extend(value, bits_of(type), is_signed(type));
}

INLINE uint64_t lane_value(const uint32_t *rows, int lane, Type type) {
  return bits_of(type) == 64 ? wide_lane(rows, lane) : rows[lane];
}

static void load_any(const Request *request) {
  const Instruction *instruction = request->instruction;
  const uint8_t *data = request->region->data + request->base;
  for (int element = 0; element < instruction->elements; element++, data += bits_of(instruction->type) / 8) {
    uint32_t values[2 * LANES] = {0};
    FOR_EACH_BIT (lane, request->warp->active)
      set_wide_lane(values, lane, read_value(data + request->pattern->shape.offsets[lane], instruction->type));
    write_rows(request->warp, instruction->operands[element], values, instruction->wide_result);
  }
}

// Inactive lanes have an offset of 0, so they too can be read, here and below.
VECTORISED static void load_halves(const Request *request) {
  const Instruction *instruction = request->instruction;
  const uint8_t *data = request->region->data + request->base;
  for (int element = 0; element < instruction->elements; element++, data += sizeof(uint16_t)) {
    uint32_t values[LANES];
    for (int lane = 0; lane < LANES; lane++)
      values[lane] = read_value(data + request->pattern->shape.offsets[lane], TYPE_U16);
    write_rows(request->warp, instruction->operands[element], values, false);
  }
}

INLINE void load_words(const Request *request, int words) {
  const Pattern *pattern = request->pattern;
  const Instruction *instruction = request->instruction;
  const uint8_t *data = request->region->data + request->base;
  _Alignas(64) uint32_t gathered[LANES * WIDEST_ACCESS / 4], values[WIDEST_ACCESS / 4][LANES];
  const uint32_t *source = (const uint32_t *)data;
  if (pattern->is_uniform) {
    for (int word = 0; word < words; word++)
      for (int lane = 0; lane < LANES; lane++)
        values[word][lane] = source[word];
  } else {
    if (!pattern->is_sequential) {
      for (int lane = 0; lane < LANES; lane++)
        memcpy(&gathered[lane * words], data + pattern->shape.offsets[lane], sizeof(uint32_t) * words);
      source = gathered;
    }
    for (int lane = 0; lane < LANES; lane++)
      for (int word = 0; word < words; word++)
        values[word][lane] = source[lane * words + word];
  }
  int wide = instruction->wide_result;
  for (int word = 0; word < words; word++)
    write_rows(request->warp, instruction->operands[word >> wide] + (word & wide) * LANES, values[word], false);
}

VECTORISED static void load_whole_registers(const Request *request) {
  switch (request->pattern->shape.width) {
  case 4: load_words(request, 1); break;
  case 8: load_words(request, 2); break;
  default: load_words(request, 4); break;
  }
}

void ptx_run_load(Warp *warp, const Instruction *instruction) {
  bool is_whole = bits_of(instruction->type) == (instruction->wide_result ? 64 : 32);
  bool is_half = (B16 | U16) >> instruction->type & 1 && !instruction->wide_result;
  access_memory(warp, instruction, READS, width_of(instruction),
                is_whole  ? load_whole_registers
                : is_half ? load_halves
                          : load_any);
  if (instruction->is_atomic)
    warp->acquired |= warp->active;
}

VECTORISED static void store(const Request *request) {
  const Instruction *instruction = request->instruction;
  const int32_t *offsets = request->pattern->shape.offsets;
  uint8_t *data = request->region->data + request->base;
  int size = bits_of(instruction->type) / 8;
  for (int element = 0; element < instruction->elements; element++, data += size) {
    const uint32_t *rows = operand_row(request->warp, instruction, 1 + element);
    if (size == 4 && instruction->elements == 1 && request->pattern->is_sequential)
      memcpy(data, rows, LANES * sizeof *rows);
    else if (size == 4)
      FOR_EACH_BIT (lane, request->warp->active)
        memcpy(data + offsets[lane], &rows[lane], 4);
    else if (size == 2)
      FOR_EACH_BIT (lane, request->warp->active)
        memcpy(data + offsets[lane], &rows[lane], 2);
    else
      FOR_EACH_BIT (lane, request->warp->active)
        memcpy(data + offsets[lane], &(uint64_t){lane_value(rows, lane, instruction->type)}, size);
  }
}

void ptx_store(const Request *request) { store(request); }

void ptx_run_store(Warp *warp, const Instruction *instruction) {
  access_memory(warp, instruction, WRITES, width_of(instruction), store);
  if (instruction->is_atomic)
    ptx_record_release(warp);
}

static uint64_t combine(const Instruction *instruction, uint64_t old, uint64_t b, uint64_t c) {
  bool is_less = is_signed(instruction->type) ? (int64_t)b < (int64_t)old : b < old;
  switch ((Atomic)instruction->variant) {
  case ATOMIC_ADD: return old + b;
  case ATOMIC_MIN: return is_less ? b : old;
  case ATOMIC_MAX: return is_less ? old : b;
  case ATOMIC_INC: return old >= b ? 0 : old + 1;
  case ATOMIC_DEC: return old == 0 || old > b ? b : old - 1;
  case ATOMIC_AND: return old & b;
  case ATOMIC_OR: return old | b;
  case ATOMIC_XOR: return old ^ b;
  case ATOMIC_EXCH: return b;
  case ATOMIC_CAS: return old == b ? c : old;
  }
  __builtin_unreachable();
}

static void update(const Request *request) {
  const Instruction *instruction = request->instruction;
  Type type = instruction->type;
  const uint32_t *b = operand_row(request->warp, instruction, instruction->result_count + 1);
  const uint32_t *c = operand_row(request->warp, instruction, instruction->operand_count - 1);
  uint32_t olds[2 * LANES] = {0};
  FOR_EACH_BIT (lane, request->warp->active) {
    uint8_t *data = request->region->data + request->base + request->pattern->shape.offsets[lane];
    uint64_t old = read_value(data, type), operand = extend(lane_value(b, lane, type), bits_of(type), is_signed(type));
    memcpy(data, &(uint64_t){combine(instruction, old, operand, lane_value(c, lane, type))}, bits_of(type) / 8);
    set_wide_lane(olds, lane, old);
  }
  if (instruction->result_count)
    write_rows(request->warp, instruction->operands[0], olds, bits_of(type) == 64);
}

void ptx_run_atomic(Warp *warp, const Instruction *instruction) {
  access_memory(warp, instruction, READS | WRITES, width_of(instruction), update);
  ptx_record_release(warp);
  if (instruction->result_count)
    warp->acquired |= warp->active;
}

void ptx_run_wait_for_grid(Warp *warp, const Instruction *instruction) {
  (void)instruction;
  warp->early &= ~warp->active;
  warp->machine->has_waited = true;
}

// Only a hint: the next launch may start at any time, for all that it can assume.
void ptx_run_launch_dependents(Warp *warp, const Instruction *instruction) { (void)warp, (void)instruction; }

void ptx_run_fence(Warp *warp, const Instruction *instruction) {
  if (instruction->variant != SCOPE_BLOCK)
    ptx_record_fence(warp);
}

// The tensor cores' instructions, which need the whole warp.
//
// Their fragments are made of matrices of 8 by 8. In one of 16-bit elements, lane n holds elements 2n and 2n + 1 in
// row-major order, so a register's row of lanes is that matrix just as it would lie in memory. In one of f32, those two
// elements are in two registers.
#include "access.h"
#include "forms.h"
#include "halves.h"

enum { SIDE = 8, ELEMENTS = SIDE * SIDE, ROW_BYTES = 2 * SIDE };

typedef f32 Row __attribute__((vector_size(SIDE * sizeof(f32))));

static void require_whole_warp(const Warp *warp, const Instruction *instruction, const char *name) {
  if (warp->active != ALL_LANES)
    ptx_fault(warp, instruction, __builtin_ctz(warp->active), PTX_DIVERGENCE,
              "divergent warp: %s needs all 32 lanes, and lane %d does not take part", name,
              __builtin_ctz(~warp->active));
}

INLINE void transpose(uint16_t *matrix) {
  typedef uint16_t Line __attribute__((vector_size(SIDE * sizeof(uint16_t))));
  Line lines[SIDE], mixed[SIDE];
  memcpy(lines, matrix, sizeof lines);
  for (int round = 0; round < 3; round++) { // each moves one bit of an element's index from its row to its column
    for (int i = 0; i < SIDE / 2; i++) {
      mixed[2 * i] = __builtin_shufflevector(lines[i], lines[i + SIDE / 2], 0, 8, 1, 9, 2, 10, 3, 11);
      mixed[2 * i + 1] = __builtin_shufflevector(lines[i], lines[i + SIDE / 2], 4, 12, 5, 13, 6, 14, 7, 15);
    }
    memcpy(lines, mixed, sizeof lines);
  }
  memcpy(matrix, lines, sizeof lines);
}

// Lane n has the address of row n % 8 of matrix n / 8.
static void load_rows(const Request *request) {
  const uint8_t *data = request->region->data + request->base;
  FOR_EACH_BIT (lane, request->warp->active) {
    uint8_t *matrix = (uint8_t *)(request->warp->registers + request->instruction->operands[lane / SIDE]);
    memcpy(matrix + lane % SIDE * ROW_BYTES, data + request->pattern->shape.offsets[lane], ROW_BYTES);
  }
}

void ptx_run_load_matrices(Warp *warp, const Instruction *instruction) {
  require_whole_warp(warp, instruction, "ldmatrix");
  Lanes with_rows = ALL_LANES >> (LANES - SIDE * instruction->result_count);
  if (with_rows != ALL_LANES && warp->machine->kernel->module->target <= 75) { // the others' must be valid too
    ptx_activate(warp, ~with_rows);
    ptx_access(warp, instruction, 0, ROW_BYTES, NULL);
  }
  ptx_activate(warp, with_rows);
  ptx_access(warp, instruction, READS, ROW_BYTES, load_rows);
  ptx_activate(warp, ALL_LANES);
  for (int i = 0; instruction->transposes && i < instruction->result_count; i++)
    transpose((uint16_t *)(warp->registers + instruction->operands[i]));
}

INLINE void widen_matrix(const uint16_t *restrict matrix, Half half, f32 *restrict result) {
  for (int i = 0; i < ELEMENTS; i++)
    result[i] = widen(matrix[i], half);
}

// D and C are an upper matrix and a lower one.
INLINE void read_sums(Warp *warp, const Instruction *instruction, int first, f32 *sums) {
  for (int part = 0; part < 2; part++) {
    const u32 *even = operand_row(warp, instruction, first + 2 * part);
    const u32 *odd = operand_row(warp, instruction, first + 2 * part + 1);
    for (int lane = 0; lane < LANES; lane++) {
      sums[part * ELEMENTS + 2 * lane] = get_f32(even, lane, false);
      sums[part * ELEMENTS + 2 * lane + 1] = get_f32(odd, lane, false);
    }
  }
}

INLINE void write_sums(Warp *warp, const Instruction *instruction, const f32 *sums) {
  for (int part = 0; part < 2; part++) {
    u32 *restrict even = warp->registers + instruction->operands[2 * part];
    u32 *restrict odd = warp->registers + instruction->operands[2 * part + 1];
    for (int lane = 0; lane < LANES; lane++) {
      put_f32(even, lane, sums[part * ELEMENTS + 2 * lane], false);
      put_f32(odd, lane, sums[part * ELEMENTS + 2 * lane + 1], false);
    }
  }
}

// The operands are D, A, B and C. For each 8 of the depth, A has an upper and a lower matrix, and B has one,
// transposed.
INLINE void multiply_as(Warp *warp, const Instruction *instruction, Half half) {
  int slices = instruction->elements / SIDE, first_a = 4, first_b = first_a + 2 * slices;
  Row sums[2 * SIDE], b[SIDE];
  f32 a[2 * ELEMENTS];
  read_sums(warp, instruction, first_b + slices, (f32 *)sums);
  for (int slice = 0; slice < slices; slice++) {
    uint16_t upright[ELEMENTS];
    memcpy(upright, operand_row(warp, instruction, first_b + slice), sizeof upright);
    transpose(upright);
    widen_matrix(upright, half, (f32 *)b);
    for (int part = 0; part < 2; part++)
      widen_matrix((const uint16_t *)operand_row(warp, instruction, first_a + 2 * slice + part), half,
                   a + part * ELEMENTS);
    for (int row = 0; row < 2 * SIDE; row++)
      for (int k = 0; k < SIDE; k++)
        sums[row] += a[row * SIDE + k] * b[k];
  }
  write_sums(warp, instruction, (f32 *)sums);
}

VECTORISED static void multiply(Warp *warp, const Instruction *instruction) {
  if (instruction->variant == HALF_F16)
    multiply_as(warp, instruction, HALF_F16);
  else
    multiply_as(warp, instruction, HALF_BF16);
}

void ptx_run_multiply_matrices(Warp *warp, const Instruction *instruction) {
  require_whole_warp(warp, instruction, "mma");
  multiply(warp, instruction);
}

// TF32 is an f32 without the last 13 bits of its fraction.
enum { TF32_UNIT = 1 << 13 };

// To nearest, with ties away from zero.
void ptx_run_round_to_tf32(Warp *warp, const Instruction *instruction) {
  const u32 *row = operand_row(warp, instruction, 1);
  u32 results[LANES];
  for (int lane = 0; lane < LANES; lane++) {
    f32 x = get_f32(row, lane, false);
    results[lane] = (x == x ? row[lane] + TF32_UNIT / 2 : INT32_MAX) & -TF32_UNIT;
  }
  write_rows(warp, instruction->operands[0], results, false);
}

INLINE f32 get_tf32(Warp *warp, const Instruction *instruction, int operand, int lane) {
  return BIT_CAST(f32, u32, operand_row(warp, instruction, operand)[lane] & -TF32_UNIT);
}

// Each register is a matrix of 8 by 4, in row-major order. For each 4 of the depth, A has an upper and a lower one, and
// B has one, transposed.
VECTORISED static void multiply_tf32(Warp *warp, const Instruction *instruction) {
  enum { DEPTH = 4, FIRST_A = 4, FIRST_B = 8, FIRST_C = 10 };
  Row sums[2 * SIDE], b = {0};
  read_sums(warp, instruction, FIRST_C, (f32 *)sums);
  for (int k = 0; k < 2 * DEPTH; k++) {
    for (int column = 0; column < SIDE; column++)
      b[column] = get_tf32(warp, instruction, FIRST_B + k / DEPTH, column * DEPTH + k % DEPTH);
    for (int row = 0; row < 2 * SIDE; row++)
      sums[row] +=
          get_tf32(warp, instruction, FIRST_A + k / DEPTH * 2 + row / SIDE, row % SIDE * DEPTH + k % DEPTH) * b;
  }
  write_sums(warp, instruction, (f32 *)sums);
}

void ptx_run_multiply_tf32(Warp *warp, const Instruction *instruction) {
  require_whole_warp(warp, instruction, "mma");
  multiply_tf32(warp, instruction);
}

// Pattern matching for BLAS: finds the matrices of a GEMM in a product's strides.
//
//   before:  c[i, j, n] = sum over k of a[i, j, k] * b[k, n]
//   after:   cblas_sgemm, with m = i and j collapsed into one
#include "target/cpu/sgemm.h"

#include "target/cpu/parallel_split.h"
#include "target/cpu/partial_sums.h"

#include <limits.h>

// A smaller product is not worth a call.
enum {
  SHORTEST_SIDE = 16,
  FEWEST_TERMS = 64 * 64 * 64,
};

static bool nests_inside(const Kernel *kernel, const Access *access, int inner, int outer) {
  return access->stride[outer] == access->stride[inner] * axis_size(kernel, inner);
}

// Collapses outer axes into the side while they nest densely. The batch can only be outermost, as a short one would
// leave gaps.
static Side grow_side(const Kernel *kernel, const Sgemm *sgemm, int innermost) {
  Side side = {bit(innermost), innermost, innermost};
  for (int inner = NONE; inner != side.outermost && !is_batch(kernel->axes[side.outermost]);) {
    inner = side.outermost;
    FOR_EACH_BIT (axis, loop_axes(kernel) & ~side.axes)
      if (nests_inside(kernel, sgemm->a, inner, axis) && nests_inside(kernel, sgemm->b, inner, axis) &&
          nests_inside(kernel, sgemm->c, inner, axis))
        side.outermost = axis;
    side.axes |= bit(side.outermost);
  }
  return side;
}

static bool is_row_major(const Kernel *kernel, const Access *access, Side down, Side across) {
  int64_t pitch = access->stride[down.innermost];
  return access->stride[across.innermost] == 1 && pitch >= count_points(kernel, across.axes) && pitch <= INT_MAX &&
         count_points(kernel, down.axes) <= INT_MAX;
}

static bool is_factor(const Kernel *kernel, const Access *access, Side down, Side across) {
  return is_row_major(kernel, access, down, across) || is_row_major(kernel, access, across, down);
}

// The multiply-adds in one call, or 0 if BLAS cannot take these matrices.
static int64_t count_terms(const Kernel *kernel, const Sgemm *sgemm) {
  bool is_possible = !sgemm->a->stride[sgemm->n.innermost] && !sgemm->b->stride[sgemm->m.innermost] &&
                     is_factor(kernel, sgemm->a, sgemm->m, sgemm->k) &&
                     is_factor(kernel, sgemm->b, sgemm->k, sgemm->n) &&
                     is_row_major(kernel, sgemm->c, sgemm->m, sgemm->n);
  return is_possible ? count_points(kernel, sgemm->m.axes | sgemm->n.axes | sgemm->k.axes) : 0;
}

static bool is_large(const Kernel *kernel, const Sgemm *sgemm) {
  int64_t m = count_points(kernel, sgemm->m.axes), n = count_points(kernel, sgemm->n.axes),
          k = count_points(kernel, sgemm->k.axes);
  return min_of(min_of(m, n), k) >= SHORTEST_SIDE && m * n * k >= FEWEST_TERMS;
}

static bool holds_f32(const Access *access) {
  return access->buffer->type == TYPE_F32 && access->buffer->space != SPACE_POSITION;
}

static Sgemm *match_into(Arena *arena, const Kernel *kernel, const Access *results, bool at_any_size) {
  const Access *left = kernel->anchor->operands[LEFT]->access, *right = kernel->anchor->operands[RIGHT]->access;
  int n = NONE;
  FOR_EACH_BIT (axis, outer_axes(kernel))
    n = results->stride[axis] == 1 ? axis : n;
  if (n == NONE || kernel->derived_count || !holds_f32(left) || !holds_f32(right))
    return NULL;
  Sgemm trial = {.a = left->stride[n] ? right : left, .b = left->stride[n] ? left : right, .c = results}, best = trial;
  trial.n = grow_side(kernel, &trial, n);
  int64_t most_terms = 0;
  FOR_EACH_BIT (m, outer_axes(kernel) & ~trial.n.axes)
    FOR_EACH_BIT (k, inner_axes(kernel)) {
      trial.m = grow_side(kernel, &trial, m);
      trial.k = grow_side(kernel, &trial, k);
      int64_t terms = count_terms(kernel, &trial);
      if (terms > most_terms && (at_any_size || is_large(kernel, &trial))) {
        most_terms = terms;
        best = trial;
      }
    }
  return most_terms ? arena_copy(arena, &best, sizeof(best)) : NULL;
}

static bool only_stores_its_sums(const Kernel *kernel) {
  return kernel->stores.count == 1 && kernel->stores.items[0].value == kernel->anchor &&
         holds_f32(kernel->stores.items[0].access);
}

Sgemm *match_sgemm(const Processor *processor, Arena *arena, const Kernel *kernel) {
  bool at_any_size = choose_whether(processor->chooser, UNTUNED, false);
  Sgemm *direct =
      only_stores_its_sums(kernel) ? match_into(arena, kernel, kernel->stores.items[0].access, at_any_size) : NULL;
  Access sums = lay_out_sums(processor, kernel);
  return direct ? direct : match_into(arena, kernel, arena_copy(arena, &sums, sizeof(sums)), at_any_size);
}

int split_sgemm(const Kernel *kernel, const Sgemm *sgemm, int *axis) {
  int64_t most = axis_size(kernel, *axis);
  if (has_bit(sgemm->m.axes | sgemm->n.axes | kernel->inner, *axis)) {
    Side side = count_points(kernel, sgemm->m.axes) >= count_points(kernel, sgemm->n.axes) ? sgemm->m : sgemm->n;
    *axis = side.outermost;
    most = count_points(kernel, side.axes) / SHORTEST_PART;
  }
  return round_part_count((double)most);
}

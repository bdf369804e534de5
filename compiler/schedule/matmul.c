#include "schedule/matmul.h"

#include <limits.h>

static bool nests_inside(const Kernel *kernel, const Access *access, int inner, int outer) {
  return access->stride[outer] == access->stride[inner] * axis_size(kernel, inner);
}

// Collapses outer axes into the side while they nest densely. The batch can only be outermost, as a short one would
// leave gaps.
Side grow_side(const Kernel *kernel, const Matmul *product, int innermost) {
  Side side = {bit(innermost), innermost, innermost};
  for (int inner = NONE; inner != side.outermost && !is_dynamic(kernel->axes[side.outermost]);) {
    inner = side.outermost;
    FOR_EACH_BIT (axis, loop_axes(kernel) & ~side.axes)
      if (nests_inside(kernel, product->a, inner, axis) && nests_inside(kernel, product->b, inner, axis) &&
          nests_inside(kernel, product->c, inner, axis))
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
static int64_t count_terms(const Kernel *kernel, const Matmul *product) {
  bool is_possible = !product->a->stride[product->n.innermost] && !product->b->stride[product->m.innermost] &&
                     is_factor(kernel, product->a, product->m, product->k) &&
                     is_factor(kernel, product->b, product->k, product->n) &&
                     is_row_major(kernel, product->c, product->m, product->n);
  return is_possible ? count_points(kernel, product->m.axes | product->n.axes | product->k.axes) : 0;
}

static bool is_large(const Kernel *kernel, const Matmul *product, LeastProduct least) {
  int64_t m = count_points(kernel, product->m.axes), n = count_points(kernel, product->n.axes),
          k = count_points(kernel, product->k.axes);
  return min_of(min_of(m, n), k) >= least.side && m * n * k >= least.terms;
}

Matmul *find_matmul(Arena *arena, const Kernel *kernel, const Access *results, LeastProduct least) {
  const Access *left = kernel->anchor->operands[LEFT]->access, *right = kernel->anchor->operands[RIGHT]->access;
  int n = NONE;
  FOR_EACH_BIT (axis, outer_axes(kernel))
    n = results->stride[axis] == 1 ? axis : n;
  if (n == NONE || kernel->derived_count)
    return NULL;
  Matmul trial = {.a = left->stride[n] ? right : left, .b = left->stride[n] ? left : right, .c = results}, best = trial;
  trial.n = grow_side(kernel, &trial, n);
  int64_t most_terms = 0;
  FOR_EACH_BIT (m, outer_axes(kernel) & ~trial.n.axes)
    FOR_EACH_BIT (k, inner_axes(kernel)) {
      trial.m = grow_side(kernel, &trial, m);
      trial.k = grow_side(kernel, &trial, k);
      int64_t terms = count_terms(kernel, &trial);
      if (terms > most_terms && is_large(kernel, &trial, least)) {
        most_terms = terms;
        best = trial;
      }
    }
  return most_terms ? arena_copy(arena, &best, sizeof(best)) : NULL;
}

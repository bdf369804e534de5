// Which products go to cblas_sgemm, and how they are cut into parts.
#include "target/cpu/sgemm.h"

#include "target/cpu/parallel_split.h"
#include "target/cpu/partial_sums.h"

static const LeastProduct LEAST_PRODUCT = {.side = 16, .terms = 64L * 64 * 64};

static bool holds_f32(const Access *access) {
  return access->buffer->type == TYPE_F32 && access->buffer->space != SPACE_POSITION;
}

static bool only_stores_its_sums(const Kernel *kernel) {
  return kernel->stores.count == 1 && kernel->stores.items[0].value == kernel->anchor &&
         holds_f32(kernel->stores.items[0].access);
}

Sgemm *match_sgemm(const Processor *processor, Arena *arena, const Kernel *kernel) {
  LeastProduct least = choose_whether(processor->chooser, UNTUNED, false) ? (LeastProduct){0} : LEAST_PRODUCT;
  if (!holds_f32(kernel->anchor->operands[LEFT]->access) || !holds_f32(kernel->anchor->operands[RIGHT]->access))
    return NULL;
  Sgemm *direct =
      only_stores_its_sums(kernel) ? find_matmul(arena, kernel, kernel->stores.items[0].access, least) : NULL;
  Access sums = lay_out_sums(processor, kernel);
  return direct ? direct : find_matmul(arena, kernel, arena_copy(arena, &sums, sizeof(sums)), least);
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

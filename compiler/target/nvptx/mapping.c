// Queries about a kernel's axes, and about what a mapping of them needs.
#include "target/nvptx/mapping.h"

#include "codegen/emitter.h"
#include "target/nvptx/attention_tiling.h"

#include <math.h>

// Axes

Bits item_axes(const Kernel *kernel) {
  // No two threads of a scatter may add to one element.
  return outer_axes(kernel) & (kernel->form == FORM_SCATTER ? access_axes(kernel->stores.items[0].access) : ~0U);
}

int64_t stride_along(const Kernel *kernel, const Access *access, int axis) {
  int64_t stride = access->stride[axis];
  for (const DerivedAxis *derived = kernel->derived; derived < kernel->derived + kernel->derived_count; derived++)
    if (axis == derived->kept || axis == derived->summed)
      stride += access->stride[derived->axis];
  return stride;
}

enum { WRITE_WEIGHT = 2 }; // a scattered store costs more than a scattered load

// Any stride beyond a warp's reach is about as bad as another.
static double distance_along(const Kernel *kernel, const AccessList *accesses, int axis) {
  double distance = 0;
  FOR_EACH (access, *accesses) {
    int64_t stride = access->buffer->space == SPACE_POSITION ? 0 : stride_along(kernel, access, axis);
    distance += (double)min_of(stride, WARP) + log2((double)stride + 1);
  }
  return distance;
}

int nearest_axis(const Kernel *kernel, Bits axes) {
  int nearest = NONE;
  double least = INFINITY;
  FOR_EACH_BIT (axis, axes) {
    double distance =
        distance_along(kernel, &kernel->reads, axis) + WRITE_WEIGHT * distance_along(kernel, &kernel->writes, axis);
    if (distance <= least) {
      least = distance;
      nearest = axis;
    }
  }
  return nearest;
}

Numbering number_axes(const Kernel *kernel, Bits axes) {
  Numbering numbering = {.total = count_points(kernel, axes)};
  while (axes) {
    int axis = nearest_axis(kernel, axes);
    numbering.digits[numbering.count++] = (Digit){axis, kernel->axes[axis].size, 1};
    axes &= ~bit(axis);
  }
  return numbering;
}

bool divides_axis(const Kernel *kernel, int axis, int length) {
  Dim dim = axis == NONE ? fixed_dim(1) : kernel->axes[axis];
  return fixed_factor(dim) % length == 0;
}

bool moves_as_vector(const Kernel *kernel, const Access *access, Strip strip) {
  return is_vector(strip) && is_aligned_along(kernel, access, strip.axis, strip.count);
}

int vector_strip(const Kernel *kernel, const Mapping *mapping, const Access *operand) {
  for (int strip = 0; strip < STRIP_COUNT; strip++)
    if (moves_as_vector(kernel, operand, mapping->strips[strip]))
      return strip;
  return NONE;
}

// Shared memory

// Otherwise each line of it in shared memory is one term.
static bool has_lines_of_terms(const Mapping *mapping, const Panel *panel) {
  return mapping->has_tensor_cores && panel->along_terms;
}

// A panel that is transposed on its way in has each line padded by 16 bytes, so that the elements of a column fall in
// different banks. Those for tensor cores are swizzled instead.
int panel_pitch(const Mapping *mapping, const Panel *panel) {
  if (has_lines_of_terms(mapping, panel))
    return mapping->depth;
  return panel_extent(panel) + (panel->along_terms ? VECTOR_LANES : 0);
}

int64_t panel_bytes(const Mapping *mapping, const Panel *panel) {
  int64_t lines = has_lines_of_terms(mapping, panel) ? panel_extent(panel) : mapping->depth;
  return lines * panel_pitch(mapping, panel) * element_bytes(mapping);
}

int64_t round_bytes(const Mapping *mapping) {
  return panel_bytes(mapping, &mapping->panels[PANEL_ROWS]) + panel_bytes(mapping, &mapping->panels[PANEL_COLUMNS]);
}

static int64_t sum_bytes(const Mapping *mapping) {
  return (int64_t)sizeof(float) * BLOCK_THREADS * mapping->panels[PANEL_ROWS].count *
         mapping->panels[PANEL_COLUMNS].count;
}

// The sums take the place of the stages.
int count_exchange_passes(const Mapping *mapping) {
  enum { LEAST_ROOM = 32 * 1024 };
  int passes = 1;
  while (sum_bytes(mapping) / passes > max_of(mapping->stages * round_bytes(mapping), LEAST_ROOM))
    passes *= 2;
  return passes;
}

// What a mapping needs

Mapping with_splits(const Kernel *kernel, const Mapping *mapping, int splits) {
  Mapping split = *mapping;
  split.splits = splits;
  if (splits > 1)
    split.items.digits[split.items.count++] = (Digit){kernel->axis_count, splits, 1};
  split.items.total *= splits;
  return split;
}

bool needs_barrier(const Kernel *kernel, const Mapping *mapping) {
  return mapping->depth || mapping->attention || crosses_warps(mapping->group) ||
         (has_store_at(kernel, LEVEL_TOTAL) && mapping->threads > WARP);
}

// Each warp leaves its sums for each thread group that it has a part in.
static int64_t exchange_bytes(const Kernel *kernel, const Mapping *mapping) {
  int64_t element = sizeof(float);
  FOR_EACH (value, kernel->values)
    if (value->kind == VALUE_REDUCE)
      element = max_of(element, type_bytes(value->node->type));
  int64_t values = 1;
  if (crosses_warps(mapping->group))
    values = min_of(mapping->group.spacing, WARP) * count_finishing_threads(mapping) *
             (mapping->depth ? VECTOR_LANES : mapping->strips[STRIP_COLUMNS].count);
  return mapping->threads / WARP * values * element;
}

int64_t workspace_bytes(const Kernel *kernel, const Mapping *mapping) {
  if (mapping->attention)
    return mapping->attention->bytes;
  int64_t panels = mapping->depth ? mapping->stages * round_bytes(mapping) : 0;
  if (mapping->has_tensor_cores)
    return max_of(panels, sum_bytes(mapping) / count_exchange_passes(mapping));
  return needs_barrier(kernel, mapping) ? max_of(exchange_bytes(kernel, mapping), panels) : 0;
}

const char *mapping_text(Arena *arena, const Mapping *mapping) {
  const char *text = arena_format(arena, "%d x %d threads", mapping->blocks, mapping->threads);
  if (mapping->group.parts > 1)
    text = arena_format(arena, "%s in thread groups of %d", text, mapping->group.parts);
  if (mapping->splits > 1)
    text = arena_format(arena, "%s, split-K in %d parts", text, mapping->splits);
  if (mapping->attention)
    return arena_format(arena, "%s, tiles%s of %d x %d scores%s", text,
                        mapping->has_tensor_cores ? " for tensor cores" : "", mapping->attention->rows,
                        mapping->attention->columns, mapping->attention->stages > 1 ? ", double buffered" : "");
  if (mapping->depth) {
    text = arena_format(arena, "%s, tiled%s %d x %d x %d", text, mapping->has_tensor_cores ? " for tensor cores" : "",
                        panel_extent(&mapping->panels[PANEL_ROWS]), panel_extent(&mapping->panels[PANEL_COLUMNS]),
                        mapping->depth);
    return mapping->stages > 1 ? arena_format(arena, "%s in %d stages", text, mapping->stages) : text;
  }
  for (const Strip *strip = mapping->strips + STRIP_COUNT - 1; strip >= mapping->strips; strip--)
    if (strip->count > 1)
      text = arena_format(arena, "%s, %d %s %c", text, strip->count, strip->interleaved ? "across" : "along",
                          axis_letter(strip->axis));
  return text;
}

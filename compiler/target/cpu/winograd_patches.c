#include "target/cpu/winograd_patches.h"

#include "codegen/arithmetic.h"
#include "target/cpu/prefetch.h"
#include "target/cpu/windows.h"

static int pixel_axis(const Emitter *e, int window) { return image_axis(&e->kernel->derived[window]); }

LLVMValueRef count_patches(Emitter *e) {
  LLVMValueRef down = count_strips(e, pixel_axis(e, 0), PATCH_SIDE),
               across = count_strips(e, pixel_axis(e, 1), PATCH_SIDE);
  return multiply(e->ir, count_strips(e, config_of(e->kernel)->winograd.batch_axis, 1), multiply(e->ir, down, across));
}

Point locate_patch(Emitter *e, const Point *group, LLVMValueRef number) {
  Point point = moved(e, group, NONE, 0);
  for (int window = 1; window >= 0; window--) {
    int axis = pixel_axis(e, window);
    LLVMValueRef count = count_strips(e, axis, PATCH_SIDE);
    point.index[axis] = index_add(e->ir, range_of(e, axis).begin,
                                  index_times(e->ir, binary(e->ir, LLVMURem, number, count), PATCH_SIDE));
    number = binary(e->ir, LLVMUDiv, number, count);
  }
  int batch = config_of(e->kernel)->winograd.batch_axis;
  if (batch != NONE)
    point.index[batch] = index_add(e->ir, range_of(e, batch).begin, number);
  return point;
}

int64_t first_of_square(const DerivedAxis *window) {
  return window->offset - (is_transposed_window(window) ? FILTER_SIDE - 1 : 0);
}

// In the image, it is in the far corner of the patch's square, as earlier patches read the rest.
static Point pixel_of_patch(Emitter *e, const Point *patch, const int place[2]) {
  Point pixel = moved(e, patch, NONE, 0);
  for (int i = 0; i < 2; i++) {
    const DerivedAxis *window = &e->kernel->derived[i];
    pixel.shift[image_axis(window)] = place[i];
    pixel.index[window->axis] =
        index_plus(e->ir, patch->index[image_axis(window)], first_of_square(window) + PATCH_SIDE + place[i]);
  }
  return pixel;
}

void list_patches(Emitter *e, PrefetchList list, const Access *access, const Point *group, Range patches,
                  int channel_axis) {
  if (!is_listable(e, access, channel_axis))
    return;
  Loop loop = begin_loop(e->ir, patches.begin, patches.end, 1);
  Point patch = locate_patch(e, group, loop.index);
  for (int down = 0; down < PATCH_SIDE; down++)
    for (int across = 0; across < PATCH_SIDE; across++) {
      Point pixel = pixel_of_patch(e, &patch, (int[]){down, across});
      list_run(e, list, access, &pixel, channel_axis);
    }
  end_loop(e->ir, &loop);
}

void list_epilogue_of_patches(Emitter *e, PrefetchList list, const Point *group, Range patches) {
  AccessList accesses = epilogue_accesses(e);
  FOR_EACH (access, accesses)
    list_patches(e, list, access, group, patches, e->vector_axis);
}

void list_epilogue_of_weights(Emitter *e, PrefetchList list, const Point *group) {
  int channel_axis = config_of(e->kernel)->winograd.channel_axis;
  AccessList accesses = epilogue_accesses(e);
  FOR_EACH (access, accesses) {
    if (!is_listable(e, access, e->vector_axis))
      continue;
    for (StripLoop channels = begin_strips(e, group, channel_axis, 1); next_strip(&channels);)
      for (StripLoop down = begin_strips(e, &channels.point, e->kernel->derived[0].tap, 1); next_strip(&down);)
        for (StripLoop across = begin_strips(e, &down.point, e->kernel->derived[1].tap, 1); next_strip(&across);)
          list_run(e, list, access, &across.point, e->vector_axis);
  }
}

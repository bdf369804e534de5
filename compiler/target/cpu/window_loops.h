// The loop over the summed axis of a convolution's window.
#ifndef NNCC_TARGET_CPU_WINDOW_LOOPS_H
#define NNCC_TARGET_CPU_WINDOW_LOOPS_H

#include "codegen/emitter.h"

typedef struct {
  const DerivedAxis *window;
  int copies; // the unroll factor
  void (*body)(Emitter *e, const Point *term, void *context);
  void *context;
} WindowLoop;

// Visits only the terms that fall inside the image, with the derived axis's index set.
void emit_window_loop(Emitter *e, const Point *from, WindowLoop loop);

#endif

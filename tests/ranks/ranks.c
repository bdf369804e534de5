#include "ranks.h"

#include <stdlib.h>

void build_application(int mpi, const char *name) {
  Arena *arena = test_arena();
  MUST_RUN(arena_format(arena, "mpicc.%s", mpi_name(mpi)), "-Wall", "-Wextra", "-Werror", "-I" SOURCE_DIR "/include",
           arena_format(arena, FIXTURES "/%s.c", name), BUILD_DIR "/lib/libnncc_runtime.a", "-ljansson", "-lm", "-o",
           name);
}

void compile_classifiers(const char *flag) {
  MUST_RUN(NNCC, FIXTURES "/classifier.c", "-data-parallel", flag);
  MUST_RUN(NNCC, FIXTURES "/classifier.c", "-DBATCH=16", "-o", "plain.so", flag);
}

void write_data(void) {
  const char *x = "", *y = "";
  for (int row = 0; row < 75; row++) {
    int label = row * row % 3 + row % 2;
    x = arena_format(test_arena(), "%s%g,%g\n", x, label + (row % 7 - 3) * 0.1, (row % 5 - 2) * 0.3);
    y = arena_format(test_arena(), "%s%d\n", y, label);
  }
  write_file("x.csv", x);
  write_file("y.csv", y);
}

void use_simulated_gpus(int count) {
  setenv("LD_LIBRARY_PATH", BUILD_DIR "/sim", true);
  setenv("NNCC_SIM_DEVICES", arena_format(test_arena(), "%d", count), true);
}

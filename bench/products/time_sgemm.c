// time-sgemm M N K FORM RUNS [ARTIFACT] times OpenBLAS's product as nncc-bench times a function, and prints JSON. An
// artifact of models/product.c must first give the same result, or else the two would not be doing the same work.
#include "../clock.h"
#include "../random.h"
#include "../report.h"

#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64, EXIT_USAGE = 2 };
static const double shortest_run_seconds = 0.01;

typedef struct {
  int m, n, k;
  bool transpose_a, transpose_b;
  float *a, *b, *c;
} Product;

static void multiply(const Product *p) {
  cblas_sgemm(CblasRowMajor, p->transpose_a ? CblasTrans : CblasNoTrans, p->transpose_b ? CblasTrans : CblasNoTrans,
              p->m, p->n, p->k, 1, p->a, p->transpose_a ? p->m : p->k, p->b, p->transpose_b ? p->k : p->n, 0, p->c,
              p->n);
}

static float *random_matrix(Random *random, int height, int width) {
  size_t count = (size_t)height * (size_t)width;
  void *data = NULL;
  if (posix_memalign(&data, CACHE_LINE, count * sizeof(float)) != 0) {
    complain("not enough memory for a matrix of %d by %d", height, width);
    return NULL;
  }
  for (size_t i = 0; i < count; i++)
    ((float *)data)[i] = 2 * random_uniform(random) - 1;
  return data;
}

static bool call_artifact(const char *path, const Product *p, float *c) {
  nncc_model *model = NULL;
  if (!succeeds(nncc_open(path, NULL, &model)))
    return false;
  bool called = succeeds(nncc_call(model, "multiply", 0, (const void *[]){p->a, p->b}, 2, (void *[]){c}, 1));
  nncc_close(model);
  return called;
}

// A sum is about sqrt(K) / 3, and another product would be off by as much. Factors of 16 bits stay within a tenth.
static bool agrees_with(const char *artifact, const Product *p, Random *random) {
  float *c = random_matrix(random, p->m, p->n);
  bool agrees = c && call_artifact(artifact, p, c);
  for (size_t i = 0; agrees && i < (size_t)p->m * (size_t)p->n; i++)
    if (!(fabsf(c[i] - p->c[i]) <= sqrtf((float)p->k) / 30))
      agrees = FAIL("element %zu is %g in %s, and %g in OpenBLAS", i, c[i], artifact, p->c[i]);
  free(c);
  return agrees;
}

static double run_once(const Product *p, int64_t calls) {
  double started = seconds_now();
  for (int64_t call = 0; call < calls; call++)
    multiply(p);
  return seconds_now() - started;
}

static double best_seconds(const Product *p, int runs) {
  int64_t calls = 1;
  while (run_once(p, calls) < shortest_run_seconds)
    calls *= 2;
  double best = INFINITY;
  for (int run = 0; run < runs; run++)
    best = fmin(best, run_once(p, calls) / (double)calls);
  return best;
}

static bool time_product(const Product *p, int runs, const char *artifact, Random *random) {
  multiply(p);
  if (artifact && !agrees_with(artifact, p, random))
    return false;
  const char *version = openblas_get_config(); // "OpenBLAS 0.3.29 DYNAMIC_ARCH ..."
  size_t name_length = strlen("OpenBLAS ");
  printf("{\"version\": \"%.*s\", \"kernels\": \"%s\"", (int)(name_length + strcspn(version + name_length, " ")),
         version, openblas_get_corename());
  if (runs)
    printf(", \"call_us\": %.6f", best_seconds(p, runs) * 1e6);
  puts("}");
  return true;
}

static bool read_number(const char *text, int least, int *number) {
  char *end = NULL;
  long value = strtol(text, &end, 10);
  *number = (int)value;
  return *text && !*end && value >= least && value == *number;
}

int main(int argc, char **argv) {
  Product p = {0};
  int runs = 0;
  if (argc < 6 || argc > 7 || !read_number(argv[1], 1, &p.m) || !read_number(argv[2], 1, &p.n) ||
      !read_number(argv[3], 1, &p.k) || strlen(argv[4]) != 2 || strspn(argv[4], "NT") != 2 ||
      !read_number(argv[5], 0, &runs)) {
    complain("usage: time-sgemm M N K NN|NT|TN|TT RUNS [ARTIFACT]");
    return EXIT_USAGE;
  }
  p.transpose_a = argv[4][0] == 'T';
  p.transpose_b = argv[4][1] == 'T';
  Random random = {0};
  p.a = random_matrix(&random, p.m, p.k);
  p.b = random_matrix(&random, p.k, p.n);
  p.c = random_matrix(&random, p.m, p.n);
  bool timed = p.a && p.b && p.c && time_product(&p, runs, argv[6], &random);
  free(p.a);
  free(p.b);
  free(p.c);
  return timed ? EXIT_SUCCESS : EXIT_FAILURE;
}

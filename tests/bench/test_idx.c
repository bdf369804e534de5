// mnist's files: every usual form reads alike, and every fault is refused by name.
#include "bench.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define IMAGES "train-images-idx3-ubyte"
#define LABELS "train-labels-idx1-ubyte"
#define PLAIN "wT"
#define GZIP "w"

enum { COUNT = 20, PIXELS = 784, BYTES_OF_RANK_1 = 0x801, BYTES_OF_RANK_2, BYTES_OF_RANK_3 };

typedef struct {
  uint32_t header[4]; // the magic number, then the sizes
  int elements;       // how many really follow
} Content;

static const Content images = {{BYTES_OF_RANK_3, COUNT, 28, 28}, (COUNT * PIXELS)};
static const Content labels = {{BYTES_OF_RANK_1, COUNT}, COUNT};

// Element k is k % 10.
static void write_idx(const char *path, const char *mode, Content content) {
  gzFile file = gzopen(path, mode);
  ck_assert_ptr_nonnull(file);
  for (uint32_t k = 0; k <= (content.header[0] & 3); k++)
    gzwrite(file, &(uint32_t){htonl(content.header[k])}, sizeof(uint32_t));
  for (int k = 0; k < content.elements; k++)
    gzputc(file, k % 10);
  ck_assert_int_eq(gzclose(file), Z_OK);
}

// Its "loss" is the mean of the pixels, and its "accuracy" that of the labels, so they show what was read.
static void compile_probe(void) {
  compile_source("mnist", "static void step(void) {"
                          "  nn_dim rows = nn_batch(3);"
                          "  nn_tensor x = nn_cast(nn_input(\"x\", NN_U8, rows, 784), NN_F32);"
                          "  nn_tensor y = nn_input(\"y\", NN_I32, rows);"
                          "  nn_tensor label = nn_index_select(nn_cast(nn_arange(10), NN_F32), 0, y);"
                          "  nn_output(\"loss\", nn_mean(x));"
                          "  nn_output(\"accuracy\", nn_mean(label));"
                          "}"
                          "NN_FUNCTION(train_step) { step(); }"
                          "NN_FUNCTION(eval_step) { step(); }");
}

static void expect_refused(const char *message) { expect_error(BENCH("mnist.so", "--data=."), 1, message); }

static double mean_of_elements(int start, int end) {
  double sum = 0;
  for (int k = start; k < end; k++)
    sum += k % 10;
  return sum / (end - start);
}

static void expect_split(const char *out, int trained, int count) {
  ck_assert_int_eq(value_of(out, "samples"), trained);
  ck_assert_double_eq_tol(value_of(out, "train_loss"), mean_of_elements(0, trained * PIXELS), 1e-4);
  ck_assert_double_eq_tol(value_of(out, "train_accuracy"), mean_of_elements(0, trained), 1e-4);
  ck_assert_double_eq_tol(value_of(out, "validation_loss"), mean_of_elements(trained * PIXELS, count * PIXELS), 1e-4);
  ck_assert_double_eq_tol(value_of(out, "validation_accuracy"), mean_of_elements(trained, count), 1e-4);
}

START_TEST(the_usual_names_and_forms_read_alike) {
  static const struct {
    const char *images, *labels, *mode;
  } forms[] = {{IMAGES, LABELS, PLAIN},
               {IMAGES ".gz", LABELS ".gz", GZIP},
               {IMAGES ".gz", LABELS ".gz", PLAIN}, // unpacked by a browser
               {"train-images.idx3-ubyte", "train-labels.idx1-ubyte", PLAIN}};
  compile_probe();
  for (int k = 0; k < COUNT_OF(forms); k++) {
    const char *folder = arena_format(test_arena(), "form %d", k);
    ck_assert_int_eq(mkdir(folder, 0700), 0);
    write_idx(arena_format(test_arena(), "%s/%s", folder, forms[k].images), forms[k].mode, images);
    write_idx(arena_format(test_arena(), "%s/%s", folder, forms[k].labels), forms[k].mode, labels);
    expect_split(succeeded(BENCH("mnist.so", "--data", folder)), 16, COUNT);
  }
  expect_split(succeeded(BENCH("mnist.so", "--data=form 0", "--samples=11")), 9, 11);
  expect_split(succeeded(BENCH("mnist.so", "--data=form 0", "--samples=2")), 1, 2);
  expect_error(BENCH("mnist.so", "--data=form 0", "--samples=1"), 1, "two images or more");
  expect_error(BENCH("mnist.so", "--data=form 0", "--samples=21"), 1, "more than the 20 images");
}
END_TEST

START_TEST(a_file_must_hold_what_its_header_says) {
  static const struct {
    Content content;
    const char *message;
  } faults[] = {
      {{{BYTES_OF_RANK_3, COUNT, 28, 28}, COUNT * PIXELS - 1}, IMAGES " is truncated: it has 15679 of the 15680"},
      {{{BYTES_OF_RANK_3, COUNT, 28, 28}, COUNT * PIXELS + 1}, IMAGES " is longer than the 15696 bytes"},
      {{{BYTES_OF_RANK_3, UINT32_MAX, UINT32_MAX, UINT32_MAX}, 0}, IMAGES " is too large"},
      {{{BYTES_OF_RANK_3, 1 << 30, 28, 28}, 0}, IMAGES " is truncated"},
      {{{BYTES_OF_RANK_3, 0, 28, 28}, 0}, IMAGES " is empty"},
      {{{BYTES_OF_RANK_3, COUNT, 32, 32}, COUNT * 1024}, IMAGES " has the shape [20, 32, 32]"},
      {{{BYTES_OF_RANK_3, 19, 28, 28}, 19 * PIXELS}, "has 19 images, but ./" LABELS " has 20 labels"},
      {{{0xd03, COUNT, 28, 28}, 4 * COUNT * PIXELS}, "does not fit x, whose type u8"},
      {{{0x03080000}, 100}, IMAGES " is not an IDX file"}, // little-endian
  };
  compile_probe();
  write_idx(LABELS, PLAIN, labels);
  for (int k = 0; k < 2 * COUNT_OF(faults); k++) {
    write_idx(IMAGES, k % 2 ? GZIP : PLAIN, faults[k / 2].content);
    expect_refused(faults[k / 2].message);
  }
}
END_TEST

static void overwrite_byte(const char *path, long from_end, int value) {
  FILE *file = fopen(path, "r+");
  ck_assert_ptr_nonnull(file);
  fseek(file, -from_end, SEEK_END);
  fputc(value, file);
  fclose(file);
}

START_TEST(damaged_files_are_refused) {
  compile_probe();
  write_idx(IMAGES, PLAIN, images);
  for (int compressed = 0; compressed <= 1; compressed++) {
    write_idx(LABELS, compressed ? GZIP : PLAIN, labels);
    struct stat status;
    ck_assert_int_eq(stat(LABELS, &status), 0);
    for (off_t size = status.st_size - 1; size >= 0; size--) {
      ck_assert_int_eq(truncate(LABELS, size), 0);
      expect_refused(size > compressed ? LABELS " is truncated" : LABELS); // one byte is not yet gzip
    }
  }
  write_idx(LABELS, GZIP, labels);
  overwrite_byte(LABELS, 8, 0); // in the checksum
  expect_refused("damaged gzip file ./" LABELS);
  write_idx(LABELS, PLAIN, labels);
  overwrite_byte(LABELS, 2, 10);
  expect_refused(LABELS " has label 10 at index 18, but the model has 10 classes");
  write_idx(LABELS, PLAIN, (Content){{BYTES_OF_RANK_2, COUNT, 10}, COUNT * 10});
  expect_refused(LABELS " has the shape [20, 10]");
  write_file(LABELS, "<html>Not found</html>");
  expect_refused(LABELS " is a web page");
}
END_TEST

START_TEST(missing_files_are_named) {
  compile_probe();
  expect_error(BENCH("mnist.so", "--data=nowhere"), 1, "--data nowhere: No such file");
  expect_error(BENCH("mnist.so", "--data=mnist.c"), 1, "give the folder");
  expect_refused("found no " IMAGES);
  write_idx(IMAGES, PLAIN, images);
  expect_refused("found no " LABELS);
}
END_TEST

void add_idx_tests(TCase *tests) {
  tcase_add_test(tests, the_usual_names_and_forms_read_alike);
  tcase_add_test(tests, a_file_must_hold_what_its_header_says);
  tcase_add_test(tests, damaged_files_are_refused);
  tcase_add_test(tests, missing_files_are_named);
}

#include "instances.h"

void expect_ok(nncc_status status) { ck_assert_msg(status == NNCC_OK, "%s", nncc_error()); }

nncc_model *open_model(const char *source, const char *flag) {
  MUST_RUN(NNCC, source, flag, "-o", "model.so");
  nncc_model *model = NULL;
  expect_ok(nncc_open("model.so", NULL, &model));
  return model;
}

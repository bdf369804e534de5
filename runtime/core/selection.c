#include "selection.h"

#include "common/roles.h"
#include "platform/error.h"

bool is_selected(const char *glob, const nncc_tensor_info *variable) {
  FOR_EACH_NAME (name, variable)
    if (glob_matches(glob, name))
      return true;
  return false;
}

bool term_matches_variable(GlobTerm term, const nncc_model_info *info) {
  for (int v = 0; v < info->variable_count; v++)
    FOR_EACH_NAME (name, info->variables[v])
      if (term_matches(term, name))
        return true;
  return false;
}

nncc_status check_glob(const nncc_model_info *info, const char *glob) {
  for (const char *rest = glob; rest;) {
    GlobTerm term = next_glob_term(&rest);
    if (!term_matches_variable(term, info))
      return FAIL(NNCC_ERROR_NAME, "\"%.*s\" in the glob \"%s\" matches no variable of %s", term.length, term.pattern,
                  glob, info->name);
  }
  for (int v = 0; v < info->variable_count; v++)
    if (is_selected(glob, info->variables[v]))
      return NNCC_OK;
  return FAIL(NNCC_ERROR_NAME, "the glob \"%s\" matches no variable of %s", glob, info->name);
}

// No threshold tells slow divergence from noise. So before a checkpoint is overwritten by one with a higher loss, it is
// backed up, unless the backup is better still. The backup is deleted once the run reaches its loss again.
#include "saver.h"

#include "claim.h"
#include "files.h"
#include "instance.h"
#include "ranks.h"
#include "stored.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Not a file that this run reads, or that any run writes.
static Path name_lowest(const Options *options) {
  Path path = make_path("%s.lowest-loss", options->save);
  for (int number = 2; is_start(options, path.text) || !claim_name(path.text); number++)
    path = make_path("%s.lowest-loss%d", options->save, number);
  return path;
}

static double measure_file(const Saver *saver, const Options *options, const char *path) {
  nncc_model *spare = fits_instance(path, saver->model) ? open_second_instance(saver->model, options) : NULL;
  double loss = spare && nncc_load(spare, path, 0) == NNCC_OK ? measure_loss(&saver->probe, spare) : NAN;
  nncc_close(spare);
  return loss;
}

Saver create_saver(nncc_model *model, const Options *options, const Inputs *inputs, bool is_loaded) {
  Saver saver = {.model = model, .path = options->save, .saved_loss = NAN, .saved_step = NOT_GIVEN, .lowest.loss = NAN};
  if (!saver.path)
    return saver;
  Options alone = *options; // the other ranks take no part in saving
  alone.is_rank = false;
  alone.threads = nncc_info(model)->threads;
  saver.probe = create_probe(model, inputs);
  saver.probe.stand_in = options->is_rank ? open_second_instance(model, &alone) : NULL;
  Lowest *lowest = &saver.lowest;
  lowest->path = name_lowest(options);
  const nncc_position *position = nncc_fit_position(model);
  if (is_loaded && !(position && position->conflict) && fits_instance(saver.path, model)) {
    saver.saved_loss = measure_loss(&saver.probe, model);
    lowest->loss = measure_file(&saver, &alone, lowest->path.text);
  }
  saver.holds_another_run = isnan(saver.saved_loss) && file_exists(saver.path);
  lowest->is_another_run = isnan(lowest->loss) && file_exists(lowest->path.text);
  return saver;
}

// The file is at least as good as the one that it displaces, so nothing is lost in between.
static bool keep_as_lowest(Saver *saver) {
  Lowest *lowest = &saver->lowest;
  if (lowest->is_another_run && !back_up_for_renaming(lowest->path.text, &lowest->backup))
    return false;
  lowest->is_another_run = false;
  unlink(lowest->path.text);
  bool is_kept = link_or_copy(saver->path, lowest->path.text);
  lowest->loss = is_kept ? saver->saved_loss : NAN;
  return is_kept || errno == ENOENT ||
         FAIL("cannot keep the better %s as %s: %s", saver->path, lowest->path.text, strerror(errno));
}

// A lower loss need not mean a better state, as in a GAN. So the last one before a blow-up is kept too.
static bool blows_up(const Saver *saver, double loss) {
  double ceiling = 10 * fmax(1, fabs(saver->lowest.loss));
  return saver->saved_loss <= ceiling && loss > ceiling;
}

static bool keep_what_is_better(Saver *saver, double loss) {
  if (saver->holds_another_run)
    return back_up_for_renaming(saver->path, &saver->backup);
  if (!(saver->saved_loss < loss))
    return true;
  if (isnan(saver->lowest.loss) || saver->saved_loss <= saver->lowest.loss)
    return keep_as_lowest(saver);
  return !blows_up(saver, loss) || back_up_for_renaming(saver->path, &(Backup){0});
}

bool save(Saver *saver, int64_t step) {
  double loss = measure_loss(&saver->probe, saver->model);
  if (!keep_what_is_better(saver, loss))
    return false;
  saver->holds_another_run = false;
  if (!succeeds(nncc_save(saver->model, saver->path)))
    return false;
  saver->saved_loss = loss;
  saver->saved_step = step;
  if (loss <= saver->lowest.loss && unlink(saver->lowest.path.text) == 0)
    saver->lowest.loss = NAN;
  return true;
}

void close_saver(Saver *saver) {
  Lowest *lowest = &saver->lowest;
  drop_backup_if_repeated(&saver->backup, saver->path);
  drop_backup_if_repeated(&lowest->backup, lowest->path.text);
  if (lowest->loss < saver->saved_loss && saver->probe.rows)
    note("%s keeps an earlier state, whose loss on %" PRId64 " row%s is %.4g; that of %s is %.4g", lowest->path.text,
         saver->probe.rows, plural(saver->probe.rows), lowest->loss, saver->path, saver->saved_loss);
  else if (lowest->loss < saver->saved_loss)
    note("%s keeps an earlier state, whose parameters are smaller than those of %s", lowest->path.text, saver->path);
  free_probe(&saver->probe);
}

static bool rescue_into(nncc_model *model, const char *folder, int64_t step) {
  Path stem = make_path("%s/%.100s-step-%" PRId64, folder, nncc_info(model)->name, step);
  Path path = make_path("%s.safetensors", stem.text);
  for (int number = 2; !claim_name(path.text) || is_taken(path.text); number++)
    path = make_path("%s-%d.safetensors", stem.text, number);
  if (!succeeds(nncc_save(model, path.text)))
    return false;
  note("saved the run as %s; --resume %s goes on with it", path.text, path.text);
  return true;
}

bool rescue(nncc_model *model, int64_t step) {
  const char *temporary = getenv("TMPDIR");
  return !leads(model) || rescue_into(model, ".", step) ||
         rescue_into(model, temporary && *temporary ? temporary : "/tmp", step);
}

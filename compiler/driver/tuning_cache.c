// An entry is a checksum, the tuning's bytes and the summary. Only the build that wrote it has its key, so the format
// needs no version; and the checksum starts from the key, so an entry is good under no other name.
#include "driver/tuning_cache.h"

#include "common/globs.h"
#include "driver/files.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t hash_text(uint64_t hash, const char *text) {
  return hash_bytes(hash, text ? text : "", text ? strlen(text) + 1 : 1);
}

// The lines of the first core that say what it is, on x86 or on Arm. Others change by the second.
static uint64_t hash_processor(uint64_t hash) {
  FILE *file = fopen("/proc/cpuinfo", "re");
  if (!file)
    fatal("-tune cannot read /proc/cpuinfo, to tell this processor from others: %s", strerror(errno));
  for (char line[256];
       fgets(line, sizeof line, file) && strncmp(line, "processor\t: 1", strlen("processor\t: 1")) != 0;)
    if (glob_matches("cpu family*,model*,stepping*,CPU *", line))
      hash = hash_text(hash, line);
  fclose(file);
  return hash_text(hash, getenv("NNCC_DISABLE_CPU_FEATURES"));
}

static uint64_t hash_threads(uint64_t hash) {
  const char *asked = getenv("NNCC_THREADS");
  long count = asked ? strtol(asked, NULL, 10) : 0;
  cpu_set_t cores;
  if (count == 0 && sched_getaffinity(0, sizeof(cores), &cores) == 0)
    count = CPU_COUNT(&cores);
  return hash_bytes(hash, &count, sizeof(count));
}

static uint64_t hash_own_build(uint64_t hash) {
  FILE *file = fopen("/proc/self/exe", "rbe");
  if (!file)
    fatal("-tune cannot read /proc/self/exe, to tell this build of nncc from others: %s", strerror(errno));
  char block[BUFSIZ];
  while (!feof(file) && !ferror(file))
    hash = hash_bytes(hash, block, fread(block, 1, sizeof(block), file));
  fclose(file);
  return hash;
}

// Without its source lines, so that the model's file may move, or gain a comment.
static uint64_t hash_program(uint64_t hash, const Program *program) {
  Text text;
  print_program(begin_text(&text), program);
  char *lines = end_text(&text);
  for (char *rest = lines; rest;) {
    char *line = strsep(&rest, "\n"), *source = strstr(line, "  ; ");
    hash = hash_bytes(hash, line, source ? (size_t)(source - line) : strlen(line));
  }
  free(lines);
  return hash;
}

uint64_t tuning_key(const Program *program, const CompileOptions *options, const char *gpu) {
  const int64_t flags[] = {options->gemm, options->optimize, options->scratch.is_set, options->scratch.bytes};
  uint64_t hash = hash_text(hash_bytes(HASH_START, flags, sizeof(flags)), cpus_of(options));
  return hash_program(hash_own_build(gpu ? hash_text(hash, gpu) : hash_threads(hash_processor(hash))), program);
}

const char *default_cache_folder(Arena *arena) {
  const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  if (caches && caches[0] == '/')
    return path_in(arena, caches, "nncc/tuning");
  return home && home[0] == '/' ? path_in(arena, home, ".cache/nncc/tuning") : NULL;
}

static const char *entry_path(Arena *arena, const char *folder, uint64_t key) {
  return arena_format(arena, "%s/%016" PRIx64 ".tuning", folder, key);
}

Finding load_finding(Arena *arena, const char *folder, uint64_t key) {
  enum { MAX_ENTRY_BYTES = 1 << 24 };
  const char *path = entry_path(arena, folder, key);
  struct stat status;
  uint64_t checksum = 0;
  bool is_plausible = stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size < MAX_ENTRY_BYTES &&
                      (size_t)status.st_size >= sizeof(checksum) + sizeof(Tuning);
  FILE *file = is_plausible ? fopen(path, "rbe") : NULL;
  if (!file)
    return (Finding){0};
  size_t bytes = (size_t)status.st_size - sizeof(checksum);
  Tuning *tuning = arena_allocate(arena, bytes + 1); // the spare zero ends the summary
  bool is_whole = fread(&checksum, sizeof(checksum), 1, file) == 1 && fread(tuning, bytes, 1, file) == 1;
  fclose(file);
  if (!is_whole || hash_bytes(key, tuning, bytes) != checksum || tuning->product_count < 0 ||
      tuning_bytes(tuning->product_count) > bytes)
    return (Finding){0};
  return (Finding){tuning, (const char *)tuning + tuning_bytes(tuning->product_count)};
}

// If this fails, so does what follows.
static void create_folders(Arena *arena, const char *folder) {
  const char *parent = folder_of(arena, folder);
  if (access(parent, F_OK) != 0 && strlen(parent) < strlen(folder))
    create_folders(arena, parent);
  mkdir(folder, S_IRWXU | S_IRWXG | S_IRWXO);
}

static bool write_entry(const char *path, uint64_t key, Finding finding) {
  FILE *file = fopen(path, "wbe");
  if (!file)
    return false;
  size_t bytes = tuning_bytes(finding.tuning->product_count);
  uint64_t checksum = hash_bytes(hash_bytes(key, finding.tuning, bytes), finding.summary, strlen(finding.summary));
  bool is_written = fwrite(&checksum, sizeof(checksum), 1, file) == 1 && fwrite(finding.tuning, bytes, 1, file) == 1 &&
                    fputs(finding.summary, file) != EOF;
  return fclose(file) == 0 && is_written;
}

bool store_finding(Arena *arena, const char *folder, uint64_t key, Finding finding) {
  create_folders(arena, folder);
  const char *temporary = create_folder_in(arena, folder);
  if (!temporary)
    return false;
  const char *entry = path_in(arena, temporary, "entry");
  bool is_stored = write_entry(entry, key, finding) && rename(entry, entry_path(arena, folder, key)) == 0;
  int error = errno;
  remove_folder(temporary);
  errno = error;
  return is_stored;
}

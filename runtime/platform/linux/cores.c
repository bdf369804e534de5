// Reads the affinity mask, and the CPU quota of control groups of either version. What is unreadable sets no limit.
#include "cores.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int at_most(int64_t value, int limit) { return value < limit ? (int)value : limit; }

// Reads up to two numbers from the file's first line. A missing one, or a word such as "max", gives 0.
static void read_numbers(const char *folder, const char *name, int64_t *first, int64_t *second) {
  char path[2 * PATH_MAX], line[64] = "";
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (file) {
    if (!fgets(line, sizeof line, file))
      line[0] = '\0';
    fclose(file);
  }
  char *rest = NULL;
  *first = strtoll(line, &rest, 10);
  if (second)
    *second = strtoll(rest, NULL, 10);
}

static int quota_of_folder(const char *folder, bool unified) {
  int64_t quota = 0, period = 0;
  if (unified) {
    read_numbers(folder, "cpu.max", &quota, &period);
  } else {
    read_numbers(folder, "cpu.cfs_quota_us", &quota, NULL);
    read_numbers(folder, "cpu.cfs_period_us", &period, NULL);
  }
  return quota > 0 && period > 0 ? at_most((quota - 1) / period + 1, MAX_THREADS) : MAX_THREADS;
}

static bool lists_cpu(char *names) {
  for (const char *name; (name = strsep(&names, ",\n"));)
    if (strcmp(name, "cpu") == 0)
      return true;
  return false;
}

// The kernel writes a space in a mount's path as \040.
static char *unescape(char *path) {
  char *to = path;
  for (const char *from = path; *from; from++) {
    bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
    *to++ = (char)(is_escape ? (from[1] - '0') * 64 + (from[2] - '0') * 8 + from[3] - '0' : *from);
    from += is_escape ? 3 : 0;
  }
  *to = '\0';
  return path;
}

// A hierarchy that can hold a quota, from the group `root` down. In a container, that is the container's own group.
typedef struct {
  const char *root, *folder;
  bool unified;
} Mount;

// Takes a line "ID PARENT DEVICE ROOT FOLDER OPTIONS... - TYPE SOURCE CONTROLLERS".
static bool parse_mount(char *line, Mount *mount) {
  char *fields[5], *rest = strstr(line, " - ");
  for (int f = 0; f < 5; f++)
    fields[f] = strsep(&line, " ");
  if (!rest || !line || line > rest)
    return false;
  rest += strlen(" - ");
  const char *type = strsep(&rest, " ");
  strsep(&rest, " ");
  *mount = (Mount){strcmp(fields[3], "/") == 0 ? "" : unescape(fields[3]), unescape(fields[4]),
                   strcmp(type, "cgroup2") == 0};
  return mount->unified || (strcmp(type, "cgroup") == 0 && lists_cpu(rest));
}

// Takes a line "ID:CONTROLLERS:PATH".
static int quota_of_group(char *line, const Mount *mount) {
  strsep(&line, ":");
  char *controllers = strsep(&line, ":"), *group = strsep(&line, "\n");
  size_t root_bytes = strlen(mount->root);
  int cores = MAX_THREADS;
  if (!group || (mount->unified ? *controllers != '\0' : !lists_cpu(controllers)) ||
      strncmp(group, mount->root, root_bytes) != 0 || (group[root_bytes] && group[root_bytes] != '/'))
    return cores;
  group += root_bytes;
  for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
    char folder[PATH_MAX];
    *end = '\0';
    snprintf(folder, sizeof folder, "%s%s", mount->folder, group);
    cores = at_most(quota_of_folder(folder, mount->unified), cores);
  }
  return cores;
}

static int quota_under(const Mount *mount, const char *membership) {
  int cores = MAX_THREADS;
  FILE *file = fopen(membership, "re");
  if (!file)
    return cores;
  char line[PATH_MAX];
  while (fgets(line, sizeof line, file))
    cores = at_most(quota_of_group(line, mount), cores);
  fclose(file);
  return cores;
}

int quota_in_cores(const char *membership, const char *mounts) {
  int cores = MAX_THREADS;
  FILE *file = fopen(mounts, "re");
  if (!file)
    return cores;
  char line[2 * PATH_MAX];
  for (Mount mount; fgets(line, sizeof line, file);)
    if (parse_mount(line, &mount))
      cores = at_most(quota_under(&mount, membership), cores);
  fclose(file);
  return cores;
}

int usable_cores(void) {
  cpu_set_t allowed[8]; // the call fails if the mask is smaller than the kernel's, which has up to 8192 bits
  int cores = sched_getaffinity(0, sizeof allowed, allowed) == 0 ? CPU_COUNT_S(sizeof allowed, allowed) : 1;
  return at_most(cores, quota_in_cores("/proc/self/cgroup", "/proc/self/mountinfo"));
}

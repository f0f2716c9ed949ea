// NVRTC does not say which headers it read. So this follows every #include itself, also those that an #if
// leaves out, to every file that it could mean. The toolkit's own headers count as part of the compiler.
#include "backend/cuda/jit/fingerprint.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "backend/cuda/jit/headers.h"
#include "base/list.h"
#include "base/prefix.h"
#include "files/text.h"
#include "tycho/version.h"

typedef struct Header {
  dev_t device;
  ino_t inode;
  char path[];
} Header;

typedef struct Scan {
  XXH3_state_t *state;
  const char *const *folders;
  List headers;
} Scan;

// With its terminator, so that two lists of texts never run together alike.
static void add_text(const Scan *scan, const char *text) {
  XXH3_128bits_update(scan->state, text, strlen(text) + 1);
}

static void add_list(const Scan *scan, const char *const *texts) {
  for (; *texts; texts++) add_text(scan, *texts);
  add_text(scan, "");
}

// Takes `path` over. False if the host is out of memory.
static bool consider(Scan *scan, char *path) {
  if (!path) return false;
  struct stat file;
  bool is_new = stat(path, &file) == 0 && S_ISREG(file.st_mode);
  if (is_new) add_text(scan, path);
  for (size_t i = 0; is_new && i < scan->headers.count; i++) {
    const Header *known = scan->headers.items[i];
    is_new = known->device != file.st_dev || known->inode != file.st_ino;
  }
  Header *header = is_new ? list_append_new(&scan->headers, sizeof *header + strlen(path) + 1) : NULL;
  if (header) {
    *header = (Header){file.st_dev, file.st_ino};
    memcpy(header->path, path, strlen(path) + 1);
  }
  free(path);
  return header || !is_new;
}

static bool follow_include(Scan *scan, const char *directive, const char *includer) {
  char opening = 0, name[PATH_MAX] = "";
  _Static_assert(PATH_MAX > 4000, "the width in the format");
  if (sscanf(directive, "# include %c%4000[^\">]", &opening, name) < 1) return true;
  if (opening != '"' && opening != '<') return false;  // a macro
  bool known = consider(scan, path_beside(includer, name));
  for (const char *const *folder = scan->folders; known && *folder; folder++) {
    char *path = NULL;
    known = asprintf(&path, "%s/%s", *folder, name) >= 0 && consider(scan, path);
  }
  return known;
}

// Closes the file.
static bool add_file(Scan *scan, FILE *file, const char *path) {
  if (!file) return false;
  char *line = NULL;
  size_t capacity = 0;
  bool known = true;
  for (ssize_t length = 0; known && (length = getline(&line, &capacity, file)) >= 0;) {
    XXH3_128bits_update(scan->state, line, (size_t)length + 1);
    known = !strstr(line, "__has_include");
    for (const char *at = strchr(line, '#'); known && at; at = strchr(at + 1, '#'))
      known = follow_include(scan, at, path);
  }
  add_text(scan, path);
  known = known && feof(file);
  free(line);
  (void)fclose(file);
  return known;
}

static bool names_a_file(const char *const *flags) {
  for (; *flags; flags++) {
    if (starts_with(*flags, "-I") || strstr(*flags, "-include")) return true;
  }
  return false;
}

static bool add_all(Scan *scan, const char *compiler, const KernelSource *source) {
  const tycho_kernel_config *config = &source->config;
  XXH3_128bits_reset(scan->state);
  XXH3_128bits_update(scan->state, &source->dtypes, sizeof source->dtypes);
  add_list(scan, (const char *[]){TYCHO_VERSION, compiler, config->name, config->arch, NULL});
  add_list(scan, config->flags);
  add_list(scan, config->include);
  if (source->is_generated) {
    add_list(scan, (const char *[]){cuda_headers.digest, config->source, NULL});
    return true;
  }
  bool known = add_file(scan, fmemopen((void *)config->source, strlen(config->source), "r"), "source");
  for (size_t i = 0; known && i < scan->headers.count; i++) {
    const Header *header = scan->headers.items[i];
    known = add_file(scan, fopen(header->path, "re"), header->path);
  }
  return known;
}

bool fingerprint(XXH128_hash_t *hash, const char *compiler, const KernelSource *source) {
  Scan scan = {XXH3_createState(), source->config.include, {0}};
  bool known = scan.state && !names_a_file(source->config.flags) && add_all(&scan, compiler, source);
  if (known) *hash = XXH3_128bits_digest(scan.state);
  XXH3_freeState(scan.state);
  list_free(&scan.headers);
  return known;
}

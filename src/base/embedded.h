// Text files that cmake/embed.cmake compiles into a library.
#ifndef TYCHO_BASE_EMBEDDED_H
#define TYCHO_BASE_EMBEDDED_H

typedef struct EmbeddedFiles {
  int count;
  const char *const *names, *const *texts;
  const char *digest;  // of all names and texts
} EmbeddedFiles;

#endif

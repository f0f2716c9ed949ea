// usage: host SCRIPT.lua [FRAMES]. Edit the script while it runs.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>

#include "host.h"

void report(tycho_status status) {
  if (status) fprintf(stderr, "host: %s\n", tycho_error_message());
}

void must(tycho_status status) {
  report(status);
  if (status) exit(1);
}

int main(int argc, char **argv) {
  long frames = argc > 2 ? strtol(argv[2], NULL, 10) : LONG_MAX;
  if (argc < 2 || argc > 3 || frames < 1) {
    fprintf(stderr, "usage: host SCRIPT.lua [FRAMES]\n");
    return 2;
  }
  Buffer buffer = buffer_create(1024);
  Script script = script_open(argv[1]);
  long frame = 0;
  for (; frame < frames && !script.has_ended && script_run_frame(&script, &buffer, frame); frame++) {
    printf("frame %ld: %g\n", frame, buffer_first_value(&buffer));
    fflush(stdout);
    thrd_sleep(&(struct timespec){.tv_nsec = 1000000000 / 30}, NULL);
  }
  script_close(&script);
  buffer_destroy(&buffer);
  return frame < frames && !script.has_ended;
}

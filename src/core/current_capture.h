// Which capture the calling thread is in.
#ifndef TYCHO_CORE_CURRENT_CAPTURE_H
#define TYCHO_CORE_CURRENT_CAPTURE_H

#include <stdbool.h>

struct Capture;

// The innermost one, or NULL.
struct Capture *current_capture(void);
void set_current_capture(struct Capture *capture, bool is_program);

// Whether the innermost one is for a program.
bool is_recording_program(void);

// How many calls this thread has had refused while it recorded programs.
unsigned refusals_in_programs(void);

#endif

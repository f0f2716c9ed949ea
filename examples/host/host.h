// A program that owns a buffer and a stream, and lets a Lua script work on them each frame.
#ifndef HOST_H
#define HOST_H

#include <lua.h>
#include <tycho/tycho.h>

typedef struct Buffer {
  float *values;
  void *native_stream;  // the program's cudaStream_t; NULL on the CPU
  tycho_array *array;   // the two, as Tycho knows them
  tycho_stream *stream;
  float first;  // a copy of values[0]
} Buffer;

Buffer buffer_create(int64_t length);
float buffer_first_value(Buffer *buffer);
void buffer_destroy(const Buffer *buffer);

typedef struct Script {
  lua_State *L;
  const char *path;
  char *text;  // what the file held when it was last read
  int update;  // the newest function that has worked, as a reference into the registry
  bool has_ended;
} Script;

Script script_open(const char *path);
bool script_run_frame(Script *script, const Buffer *buffer, long frame);  // false while no version has worked
void script_close(const Script *script);

// If a call of Tycho has failed, the first says why, and the second also ends the program.
void report(tycho_status status);
void must(tycho_status status);

#endif

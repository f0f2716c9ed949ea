// Reading text files and folders for Tycho's Lua files. Unlike `io.open`, it never waits for a pipe.
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bind/arguments.h"
#include "bind/handle.h"
#include "bind/module.h"
#include "files/json.h"
#include "files/text.h"

// read_text(name, path)
static int read_text(Call *call) {
  call_rename(call, read_string(call, 1, "the name"));
  const char *path = read_string(call, 2, "the path");
  Handle *holder = handle_push_private(call, free);
  char *text = NULL;
  size_t size = 0;
  CHECK(call, blame_file(read_json_text(&text, &size, path), path));
  holder->object.any = text;
  lua_pushlstring(call->L, text, size);
  handle_close(holder);
  return 1;
}

// file_exists(path). A broken link does, so that reading it says what is wrong.
static int file_exists(Call *call) {
  struct stat entry;
  lua_pushboolean(
      call->L, lstat(read_string(call, 1, "the path"), &entry) == 0 || (errno != ENOENT && errno != ENOTDIR));
  return 1;
}

static void close_folder(void *folder) {
  if (folder) closedir(folder);
}

// list_folder(path): the names in it but "." and "..", in no order. None if it cannot be read.
static int list_folder(Call *call) {
  lua_State *L = call->L;
  const char *path = read_string(call, 1, "the path");
  Handle *holder = handle_push_private(call, close_folder);
  DIR *folder = holder->object.any = opendir(path);
  lua_newtable(L);
  int count = 0;
  for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
    lua_pushstring(L, entry->d_name);
    lua_rawseti(L, -2, ++count);
  }
  handle_close(holder);
  return 1;
}

const Function text_file_functions[] = {
    {"list_folder", list_folder, 1}, {"read_text", read_text, 2}, {"file_exists", file_exists, 1}, {0}};

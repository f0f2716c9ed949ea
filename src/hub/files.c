// The system calls that Lua's `io` and `os` lack. Failures are returned as those libraries return them.
#include <errno.h>
#include <lualib.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "files/descriptors.h"
#include "hub/native.h"

static int check_descriptor(lua_State *L, int index) {
  FILE **file = luaL_checkudata(L, index, LUA_FILEHANDLE);
  return *file ? fileno(*file) : luaL_argerror(L, index, "the file is closed");
}

static int make_folder(lua_State *L) {
  return luaL_fileresult(L, mkdir(luaL_checkstring(L, 1), ACCESSPERMS) == 0 || errno == EEXIST, NULL);
}

static int make_link(lua_State *L) {
  return luaL_fileresult(L, symlink(luaL_checkstring(L, 1), luaL_checkstring(L, 2)) == 0, NULL);
}

static int sync_file(lua_State *L) {
  return luaL_fileresult(L, fsync(check_descriptor(L, 1)) == 0, NULL);
}

static int truncate_file(lua_State *L) {
  return luaL_fileresult(L, ftruncate(check_descriptor(L, 1), 0) == 0, NULL);
}

static int try_lock(lua_State *L) {
  int descriptor = check_descriptor(L, 1);
  const char *path = luaL_checkstring(L, 2);
  // huggingface_hub opens a lock to write, and so lets the group write, for caches that several users share.
  (void)fchmod(descriptor, S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP | S_IROTH);
  bool locked = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
  if (!locked && errno != EWOULDBLOCK) return luaL_fileresult(L, false, NULL);
  // Some versions of Python's filelock delete the file as they unlock it. A lock on that one excludes nobody.
  struct stat opened, named;
  lua_pushboolean(L, locked && fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 &&
                         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino);
  return 1;
}

static int reserve_descriptors(lua_State *L) {
  reserve_standard_descriptors();
  return 0;
}

static int stderr_is_terminal(lua_State *L) {
  lua_pushboolean(L, isatty(STDERR_FILENO));
  return 1;
}

static int read_clock(lua_State *L) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  lua_pushnumber(L, (double)now.tv_sec + (double)now.tv_nsec * 1e-9);
  return 1;
}

static int nap(lua_State *L) {
  (void)poll(NULL, 0, 10);
  return 0;
}

void hub_add_files(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"make_folder", make_folder},
                                       {"make_link", make_link},
                                       {"sync", sync_file},
                                       {"truncate", truncate_file},
                                       {"try_lock", try_lock},
                                       {"reserve_descriptors", reserve_descriptors},
                                       {"stderr_is_terminal", stderr_is_terminal},
                                       {"clock", read_clock},
                                       {"nap", nap},
                                       {0}};
  luaL_setfuncs(L, FUNCTIONS, 0);
}

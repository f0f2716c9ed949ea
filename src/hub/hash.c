// SHA-1 and SHA-256, through OpenSSL.
#include <openssl/evp.h>
#include <stdio.h>

#include "hub/native.h"

#define HASH "tycho.hub.Hash"

typedef struct Hash {
  EVP_MD_CTX *context;  // NULL once it is finished
} Hash;

static int release(lua_State *L) {
  Hash *hash = luaL_checkudata(L, 1, HASH);
  EVP_MD_CTX_free(hash->context);
  hash->context = NULL;
  return 0;
}

static EVP_MD_CTX *check_context(lua_State *L) {
  const Hash *hash = luaL_checkudata(L, 1, HASH);
  luaL_argcheck(L, hash->context, 1, "the hash is finished");
  return hash->context;
}

static void check_openssl(lua_State *L, int succeeded) {
  if (!succeeded) luaL_error(L, "tycho: io: resolve: OpenSSL cannot compute the hash of a download");
}

static int update(lua_State *L) {
  size_t size = 0;
  const char *bytes = luaL_checklstring(L, 2, &size);
  check_openssl(L, EVP_DigestUpdate(check_context(L), bytes, size));
  return 0;
}

static int finish(lua_State *L) {
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  check_openssl(L, EVP_DigestFinal_ex(check_context(L), digest, &size));
  release(L);
  char text[2 * EVP_MAX_MD_SIZE + 1] = "";
  for (size_t i = 0; i < size; i++) (void)snprintf(text + 2 * i, 3, "%02x", digest[i]);
  lua_pushstring(L, text);
  return 1;
}

static int new_hash(lua_State *L) {
  static const char *const NAMES[] = {"sha1", "sha256", NULL};
  static const luaL_Reg METHODS[] = {{"update", update}, {"finish", finish}, {0}};
  const EVP_MD *algorithm = luaL_checkoption(L, 1, NULL, NAMES) == 0 ? EVP_sha1() : EVP_sha256();
  Hash *hash = push_object(L, sizeof *hash, HASH, METHODS, release);
  hash->context = EVP_MD_CTX_new();
  check_openssl(L, hash->context && EVP_DigestInit_ex(hash->context, algorithm, NULL));
  return 1;
}

void hub_add_hashes(lua_State *L) {
  lua_pushcfunction(L, new_hash);
  lua_setfield(L, -2, "Hash");
}

// A Client makes one HTTP request at a time through libcurl, a short step at a call, and keeps its
// connections between requests. It follows no redirects. libcurl's callbacks only fill buffers, so no Lua
// error passes through libcurl.
#include <curl/curl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "hub/native.h"
#include "tycho/version.h"

#define CLIENT "tycho.hub.Client"

enum { STEP_MILLISECONDS = 50, CONNECT_SECONDS = 10, RECEIVE_BYTES = 512 << 10, LONGEST_ORIGIN = 512 };

typedef struct Buffer {
  char *bytes;
  size_t size, capacity;
} Buffer;

typedef struct Client {
  CURLM *connections;
  CURL *request;  // NULL before the first, and once the client is closed
  struct curl_slist *request_headers;
  Buffer headers, body;
  bool ended;
  CURLcode result;
  char problem[CURL_ERROR_SIZE];
} Client;

static size_t append(char *bytes, size_t one, size_t count, void *context) {
  Buffer *buffer = context;
  if (count > buffer->capacity - buffer->size) {
    size_t capacity = 2 * (buffer->size + count);
    char *larger = realloc(buffer->bytes, capacity);
    if (!larger) return 0;
    buffer->bytes = larger;
    buffer->capacity = capacity;
  }
  if (count) memcpy(buffer->bytes + buffer->size, bytes, count);
  buffer->size += count;
  return count;
}

static void push_buffer(lua_State *L, const Buffer *buffer) {
  lua_pushlstring(L, buffer->size ? buffer->bytes : "", buffer->size);
}

static void end_request(Client *client) {
  if (client->request) (void)curl_multi_remove_handle(client->connections, client->request);
  curl_easy_cleanup(client->request);
  curl_slist_free_all(client->request_headers);
  free(client->headers.bytes);
  free(client->body.bytes);
  *client = (Client){.connections = client->connections};
}

static int release(lua_State *L) {
  Client *client = luaL_checkudata(L, 1, CLIENT);
  end_request(client);
  if (client->connections) (void)curl_multi_cleanup(client->connections);
  client->connections = NULL;
  return 0;
}

static void check_curl(lua_State *L, bool succeeded) {
  if (!succeeded) luaL_error(L, "tycho: io: resolve: libcurl cannot make a request; is memory short?");
}

#define SET(option, value) \
  check_curl(L, curl_easy_setopt(client->request, CURLOPT_##option, value) == CURLE_OK)

// The text stays on the stack. NULL if the request, which is argument 2, has no such field.
static const char *push_text(lua_State *L, const char *field) {
  lua_getfield(L, 2, field);
  return lua_tostring(L, -1);
}

static void add_header(lua_State *L, Client *client, const char *line) {
  if (!line) return;
  struct curl_slist *longer = curl_slist_append(client->request_headers, line);
  check_curl(L, longer);
  client->request_headers = longer;
  SET(HTTPHEADER, longer);
}

static void set_request(lua_State *L, Client *client) {
  SET(URL, push_text(L, "url"));
  SET(RANGE, push_text(L, "range"));
  add_header(L, client, push_text(L, "header"));
  lua_getfield(L, 2, "head");
  SET(NOBODY, (long)lua_toboolean(L, -1));
  lua_getfield(L, 2, "timeout");
  SET(LOW_SPEED_TIME, (long)lua_tointeger(L, -1));
  SET(LOW_SPEED_LIMIT, 1L);
  const char *ca_file = push_text(L, "ca_file"), *ca_folder = push_text(L, "ca_folder");
  if (ca_file) SET(CAINFO, ca_file);
  // Not every TLS library takes a folder, and the `curl` program also goes on without it.
  if (ca_folder) (void)curl_easy_setopt(client->request, CURLOPT_CAPATH, ca_folder);
}

static void set_transfer(lua_State *L, Client *client) {
  SET(USERAGENT, "tycho/" TYCHO_VERSION);
  SET(NOSIGNAL, 1L);  // signals are the host's
  SET(CONNECTTIMEOUT, (long)CONNECT_SECONDS);
  SET(BUFFERSIZE, (long)RECEIVE_BYTES);
  SET(SUPPRESS_CONNECT_HEADERS, 1L);
  SET(ERRORBUFFER, client->problem);
  SET(HEADERFUNCTION, append);
  SET(HEADERDATA, &client->headers);
  SET(WRITEFUNCTION, append);
  SET(WRITEDATA, &client->body);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  SET(QUICK_EXIT, 1L);  // closing does not wait for a name server
#endif
}

static int start(lua_State *L) {
  Client *client = luaL_checkudata(L, 1, CLIENT);
  luaL_checktype(L, 2, LUA_TTABLE);
  end_request(client);
  if (!client->connections) client->connections = curl_multi_init();
  if (client->connections) client->request = curl_easy_init();
  check_curl(L, client->request);
  set_request(L, client);
  set_transfer(L, client);
  check_curl(L, curl_multi_add_handle(client->connections, client->request) == CURLM_OK);
  return 0;
}

static Client *check_started(lua_State *L) {
  Client *client = luaL_checkudata(L, 1, CLIENT);
  luaL_argcheck(L, client->request, 1, "it has no request");
  return client;
}

static int step(lua_State *L) {
  Client *client = check_started(L);
  int count = 0;
  client->body.size = 0;
  check_curl(L, curl_multi_poll(client->connections, NULL, 0, STEP_MILLISECONDS, NULL) == CURLM_OK);
  check_curl(L, curl_multi_perform(client->connections, &count) == CURLM_OK);
  const CURLMsg *message = curl_multi_info_read(client->connections, &count);
  if (message && message->msg == CURLMSG_DONE) {
    client->ended = true;
    client->result = message->data.result;
  }
  lua_pushboolean(L, client->ended);
  push_buffer(L, &client->body);
  return 2;
}

// Failures of the network, as opposed to those of a certificate or of a setting.
static bool may_pass(CURLcode result) {
  switch (result) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM: return true;
    default: return false;
  }
}

static int response(lua_State *L) {
  const Client *client = check_started(L);
  long status = 0;
  curl_off_t retry_after = 0;
  char *location = NULL;
  (void)curl_easy_getinfo(client->request, CURLINFO_RESPONSE_CODE, &status);
  (void)curl_easy_getinfo(client->request, CURLINFO_RETRY_AFTER, &retry_after);
  (void)curl_easy_getinfo(client->request, CURLINFO_REDIRECT_URL, &location);
  lua_newtable(L);
  lua_pushinteger(L, status);
  lua_setfield(L, -2, "status");
  push_buffer(L, &client->headers);
  lua_setfield(L, -2, "header_text");
  lua_pushnumber(L, (double)retry_after);
  lua_setfield(L, -2, "retry_after");
  lua_pushstring(L, location);
  lua_setfield(L, -2, "location");
  if (client->result == CURLE_OK) return 1;
  lua_pushstring(L, *client->problem ? client->problem : curl_easy_strerror(client->result));
  lua_setfield(L, -2, "problem");
  lua_pushboolean(L, may_pass(client->result));
  lua_setfield(L, -2, "may_pass");
  return 1;
}

static int new_client(lua_State *L) {
  static const luaL_Reg METHODS[] = {
      {"start", start}, {"step", step}, {"response", response}, {"close", release}, {0}};
  push_object(L, sizeof(Client), CLIENT, METHODS, release);
  return 1;
}

// The parser that will make the request also says where it goes, so the two cannot disagree.
static int origin(lua_State *L) {
  const char *text = luaL_checkstring(L, 1);
  char *scheme = NULL, *host = NULL, *port = NULL, result[LONGEST_ORIGIN];
  CURLU *url = curl_url();
  bool valid = url && !curl_url_set(url, CURLUPART_URL, text, 0) &&
               !curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) &&
               !curl_url_get(url, CURLUPART_HOST, &host, 0) &&
               !curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) &&
               snprintf(result, sizeof result, "%s://%s:%s", scheme, host, port) < LONGEST_ORIGIN;
  curl_free(scheme);
  curl_free(host);
  curl_free(port);
  curl_url_cleanup(url);
  lua_pushstring(L, valid ? result : NULL);
  return 1;
}

// Before libcurl 7.84, two threads must not do this at once. If it fails, so does curl_easy_init.
static void start_library(void) {
  (void)curl_global_init(CURL_GLOBAL_DEFAULT);
}

void hub_add_http(lua_State *L) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static const luaL_Reg FUNCTIONS[] = {{"Client", new_client}, {"origin", origin}, {0}};
  pthread_once(&once, start_library);
  luaL_setfuncs(L, FUNCTIONS, 0);
}

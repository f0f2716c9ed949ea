// Graph, and the C side of lua/tycho/capture.lua.
#include "bind/array.h"
#include "bind/collector.h"
#include "bind/fusion_info.h"
#include "bind/module.h"

// capture(name, fn, stream): a Graph, or nil and what `fn` raised. Lua cannot yield out of a call from C, so
// the capture ends here whatever happens.
static int capture(Call *call) {
  lua_State *L = call->L;
  call_rename(call, read_string(call, 1, "the name"));
  Handle *handle = handle_push(call, KIND_GRAPH);
  handle->device = current_device(call);
  lua_pushnil(L);
  lua_pushvalue(L, 2);
  call_must(call, tycho_capture_begin());
  if (lua_pcall(L, 0, 0, 0)) {
    (void)tycho_capture_end(NULL);
    return 2;
  }
  lua_pop(L, 1);
  call_must(call, tycho_capture_end(&handle->object.graph));
  if (tycho_graph_device(handle->object.graph)) handle->device = tycho_graph_device(handle->object.graph);
  if (is_given(call, 3)) {
    handle->own_stream = tycho_stream_retain(read_open_handle(call, 3, "stream", KIND_STREAM)->object.stream);
  }
  return 1;
}

// collect_results(...): returns its arguments, and frees the capture's results that are garbage, so that its
// graph need not store them. The arguments are known to be alive. Often nothing else is, and then no
// collection is needed.
static int collect_results(Call *call) {
  enum { MOST_KNOWN = 16 };
  const tycho_array *known[MOST_KNOWN];
  size_t count = 0;
  for (int index = 1; index <= call->given && count < MOST_KNOWN; index++) {
    const Handle *handle = array_handle_at(call, index);
    if (handle) known[count++] = handle->object.array;
  }
  if (call->state->auto_collect && tycho_capture_has_other_results(known, count)) collect_garbage(call->L);
  return call->given;
}

const Function capture_functions[] = {
    {"capture", capture, 3}, {"collect_results", collect_results, VARIADIC}, {0}};

__attribute__((flatten)) static int launch(Call *call) {
  call_rename(call, "launch");  // also as __call, a name that the script did not write
  if (is_given(call, 2)) read_positional_stream(call, 2);
  const Handle *handle = read_open_handle(call, 1, "the graph", KIND_GRAPH);
  bool is_own = handle->own_stream && !OPTION(call, stream);
  tycho_stream *stream = is_own ? handle->own_stream : chosen_stream(call, handle->device);
  lua_pushvalue(call->L, 1);
  return call_result(call, tycho_graph_launch(stream, handle->object.graph), 1);
}

// A finalizer could free the graph while its listing is copied, so the call holds it too.
static int info(Call *call) {
  Handle *own = handle_push(call, KIND_GRAPH);
  own->object.graph = tycho_graph_retain(read_open_handle(call, 1, "the graph", KIND_GRAPH)->object.graph);
  tycho_fusion_info fusion = tycho_graph_get_info(own->object.graph);
  lua_pushstring(call->L, fusion.listing);
  handle_close(own);
  push_fusion_info(call->L, fusion.steps, fusion.kernels);
  return 1;
}

static void close_graph(Handle *handle) {
  tycho_graph_release(handle->object.graph);
  tycho_stream_release(handle->own_stream);
}

static const Function METHODS[] = {{"launch", launch, 2}, {"info", info, 1}, {0}};
static const Function *const METHOD_LISTS[] = {handle_methods, METHODS, NULL};
static const Function PROPERTIES[] = {{"device", handle_get_device, 1}, {0}};
static const Function METAMETHODS[] = {{"__call", launch, 2}, {"__tostring", handle_tostring, 1}, {0}};

const Type graph_type = {"Graph", close_graph, METHOD_LISTS, PROPERTIES, METAMETHODS};

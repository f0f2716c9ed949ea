// CUDA graphs.
//
// A recorder captures a stream of its own, and tells it before each step which nodes to follow. No stream of
// the program ever captures, and the mode is relaxed, so allocating, releasing and querying go on as usual.
// Only waiting for the whole device would invalidate a capture.
#include <stdlib.h>

#include "backend/cuda/runtime/recorders.h"
#include "base/list.h"

#if CUDART_VERSION >= 13000
#define NO_EDGE_DATA NULL,
#else
#define NO_EDGE_DATA
#endif

// The nodes that a step ends with. Those of an empty step are the ones that it follows.
typedef struct Ends {
  size_t count;
  cudaGraphNode_t nodes[];
} Ends;

struct Recorder {
  Queue queue;
  List steps;  // the Ends of each, but for the open one
  bool has_open_step;
};

struct Replay {
  int device;
  cudaGraph_t graph;  // for including it in others
  cudaGraphExec_t executable;
};

// What the capture's next node would follow.
typedef struct Frontier {
  cudaGraph_t graph;
  const cudaGraphNode_t *nodes;
  size_t count;
} Frontier;

static void destroy_recorder(Recorder *recorder) {
  if (recorder->queue.native) (void)cuda_queue_destroy(recorder->queue);
  cuda_count_recorder(recorder->queue.device, -1);
  list_free(&recorder->steps);
  free(recorder);
}

tycho_status cuda_recorder_create(Recorder **recorder, Queue *queue, int device) {
  Recorder *result = calloc(1, sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  result->queue.device = device;
  cuda_count_recorder(device, 1);
  tycho_status status = cuda_queue_create(&result->queue, device, 0);
  if (!status) {
    status = ON_DEVICE(device, "starting a capture",
                       cudaStreamBeginCapture(result->queue.native, cudaStreamCaptureModeRelaxed));
  }
  *queue = result->queue;
  if (status) destroy_recorder(result);
  *recorder = status ? NULL : result;
  return status;
}

static tycho_status get_frontier(Frontier *frontier, const Recorder *recorder) {
  enum cudaStreamCaptureStatus state = cudaStreamCaptureStatusNone;
  TRY(ON_DEVICE(recorder->queue.device, "reading a capture",
                cudaStreamGetCaptureInfo(recorder->queue.native, &state, NULL, &frontier->graph,
                                         &frontier->nodes, NO_EDGE_DATA & frontier->count)));
  if (state == cudaStreamCaptureStatusActive) return TYCHO_OK;
  return FAIL(DEVICE, "CUDA gave up the capture, after a call that it does not allow during one");
}

static tycho_status set_frontier(const Recorder *recorder, cudaGraphNode_t *nodes, size_t count) {
  return ON_DEVICE(recorder->queue.device, "ordering a capture",
                   cudaStreamUpdateCaptureDependencies(recorder->queue.native, nodes, NO_EDGE_DATA count,
                                                       cudaStreamSetCaptureDependencies));
}

static void add_nodes(Ends *ends, const cudaGraphNode_t *nodes, size_t count) {
  size_t known = ends->count;
  for (size_t i = 0; i < count; i++) {
    size_t at = 0;
    while (at < known && ends->nodes[at] != nodes[i]) at++;
    if (at == known) ends->nodes[ends->count++] = nodes[i];
  }
}

static tycho_status close_step(Recorder *recorder) {
  if (!recorder->has_open_step) return TYCHO_OK;
  Frontier frontier = {0};
  TRY(get_frontier(&frontier, recorder));
  Ends *ends = list_append_new(&recorder->steps, sizeof *ends + frontier.count * sizeof(cudaGraphNode_t));
  if (!ends) return OUT_OF_HOST_MEMORY();
  add_nodes(ends, frontier.nodes, frontier.count);
  recorder->has_open_step = false;
  return TYCHO_OK;
}

static const Ends *ends_of(const Recorder *recorder, uint64_t step) {
  static const Ends NONE = {0};
  return step ? recorder->steps.items[step - 1] : &NONE;
}

tycho_status cuda_recorder_step(Recorder *recorder, uint64_t first, uint64_t second) {
  TRY(close_step(recorder));
  const Ends *a = ends_of(recorder, first), *b = ends_of(recorder, second);
  Ends *both = calloc(1, sizeof *both + (a->count + b->count) * sizeof(cudaGraphNode_t));
  if (!both) return OUT_OF_HOST_MEMORY();
  add_nodes(both, a->nodes, a->count);
  add_nodes(both, b->nodes, b->count);
  tycho_status status = set_frontier(recorder, both->count ? both->nodes : NULL, both->count);
  free(both);
  recorder->has_open_step = !status;
  return status;
}

tycho_status cuda_recorder_include(Recorder *recorder, const Replay *replay) {
  Frontier frontier = {0};
  cudaGraphNode_t node = NULL;
  TRY(get_frontier(&frontier, recorder));
  TRY(ON_DEVICE(
      replay->device, "capturing a graph's launch",
      cudaGraphAddChildGraphNode(&node, frontier.graph, frontier.nodes, frontier.count, replay->graph)));
  return set_frontier(recorder, &node, 1);
}

static tycho_status instantiate(Replay **replay, int device, cudaGraph_t graph) {
  Replay *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = (Replay){.device = device, .graph = graph};
  tycho_status status =
      ON_DEVICE(device, "building a graph", cudaGraphInstantiateWithFlags(&result->executable, graph, 0));
  if (status) free(result);
  *replay = status ? NULL : result;
  return status;
}

tycho_status cuda_recorder_finish(Recorder *recorder, Replay **replay) {
  Queue queue = recorder->queue;
  cudaGraph_t graph = NULL;
  tycho_status status =
      ON_DEVICE(queue.device, "ending a capture", cudaStreamEndCapture(queue.native, &graph));
  destroy_recorder(recorder);
  if (!status && replay) status = instantiate(replay, queue.device, graph);
  if (graph && (status || !replay))
    (void)ON_DEVICE(queue.device, "dropping a graph", cudaGraphDestroy(graph));
  return status;
}

__attribute__((flatten, hot)) tycho_status cuda_replay_launch(Queue queue, const Replay *replay) {
  return ON_DEVICE(queue.device, "launching a graph", cudaGraphLaunch(replay->executable, queue.native));
}

tycho_status cuda_replay_destroy(Replay *replay) {
  Replay gone = *replay;
  free(replay);
  TRY(ON_DEVICE(gone.device, "destroying a graph", cudaGraphExecDestroy(gone.executable)));
  return ON_DEVICE(gone.device, "destroying a graph", cudaGraphDestroy(gone.graph));
}

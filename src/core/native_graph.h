// Turning a capture's steps into the backend's graph. All but the last call need the core's lock.
#ifndef TYCHO_CORE_NATIVE_GRAPH_H
#define TYCHO_CORE_NATIVE_GRAPH_H

#include "core/recording.h"

typedef struct Lane {
  Timeline timeline;
  const Timeline *of;  // the stream's
  Storage *workspace;  // for its kernels, which run in order; with a reference
  uint64_t node;       // the recorder's step that its latest kernel is in
  uint64_t settled;    // the same for its steps up to the latest wait of any lane
} Lane;

// All zero is an empty one.
typedef struct NativeGraph {
  List lanes;
  Recorder *recorder;
  Queue queue;
  uint64_t nodes;         // the recorder's steps so far
  size_t added, settled;  // how many of the recording's steps it has, and of those how many know their node
  bool has_failed;
} NativeGraph;

// A graph can run beside any stream's work, so its workspaces are its own.
tycho_status lane_reserve_workspace(Lane *lane, tycho_device *device, size_t size);

// Fuses the steps that are new and adds their kernels. What is then queued on `queue` joins the last step.
tycho_status native_graph_add(NativeGraph *graph, Recording *recording);

// The same for the last time. If those are all the steps, it also gives their temporaries new memory.
tycho_status native_graph_add_last(NativeGraph *graph, Recording *recording);

// Frees all of it. With a `replay`, that is first made.
tycho_status native_graph_finish(NativeGraph *graph, const tycho_device *device, Replay **replay);

#endif

// Taking and dropping workspaces.
#include "core/workspace.h"

#include "base/status.h"

bool workspace_holds(const tycho_stream *stream, size_t size) {
  const Storage *workspace = stream->workspace;
  return size == 0 || (workspace && storage_size(workspace) >= size);
}

tycho_status workspace_reserve(tycho_stream *stream, size_t size) {
  if (workspace_holds(stream, size)) return TYCHO_OK;
  Storage *larger = NULL;
  TRY(device_allocate(&larger, stream->device, TYCHO_SPACE_DEVICE, size, stream->timeline, true));
  workspace_drop(stream);
  stream->workspace = larger;
  return TYCHO_OK;
}

void workspace_drop(tycho_stream *stream) {
  Storage *workspace = stream->workspace;
  if (!workspace) return;
  uses_add(&workspace->uses, (Use){timeline_latest(stream->timeline), workspace->extent, true});
  storage_retire(workspace);
  stream->workspace = NULL;
}

__attribute__((cold)) bool workspaces_drop(tycho_device *device) {
  bool any = false;
  for (tycho_stream *stream = device->streams; stream; stream = stream->next) {
    any |= stream->workspace != NULL;
    workspace_drop(stream);
  }
  return any;
}

tycho_status device_allocate(Storage **storage, tycho_device *device, tycho_space space, size_t size,
                             const Timeline *timeline, bool workspace) {
  TRY(device_check(device));
  Pool *pool = &device->pools[space];
  tycho_status status = storage_allocate(storage, pool, size, timeline, workspace);
  if (status != TYCHO_ERROR_MEMORY || space != TYCHO_SPACE_DEVICE || !workspaces_drop(device)) return status;
  return storage_allocate(storage, pool, size, timeline, workspace);
}

// Graphs: a list of jobs, of which each launch queues a copy.
//
// The list is not in the order of recording. A later step goes as early as its dependencies allow, so that a
// missing one shows without a GPU.
#include <stdlib.h>

#include "backend/cpu/runtime/queue.h"
#include "base/list.h"

typedef struct Step {
  Jobs jobs;
  struct Step *after[2];
  struct Step *waiting;  // while ordering: the step that needs this one
  bool reached;
} Step;

struct Recorder {
  Worker collector;
  List steps;
};

struct Replay {
  Jobs jobs;
};

tycho_status cpu_recorder_create(Recorder **recorder, Queue *queue, int device) {
  *recorder = calloc(1, sizeof **recorder);
  if (!*recorder) return OUT_OF_HOST_MEMORY();
  *queue = (Queue){device, &(*recorder)->collector};
  return TYCHO_OK;
}

static Step *step_at(const Recorder *recorder, uint64_t number) {
  return number ? recorder->steps.items[number - 1] : NULL;
}

static void close_step(Recorder *recorder) {
  Step *latest = step_at(recorder, recorder->steps.count);
  if (latest) jobs_join(&latest->jobs, &recorder->collector.waiting);
}

tycho_status cpu_recorder_step(Recorder *recorder, uint64_t first, uint64_t second) {
  close_step(recorder);
  Step *step = list_append_new(&recorder->steps, sizeof *step);
  if (!step) return OUT_OF_HOST_MEMORY();
  step->after[0] = step_at(recorder, first);
  step->after[1] = step_at(recorder, second);
  return TYCHO_OK;
}

tycho_status cpu_recorder_include(Recorder *recorder, const Replay *replay) {
  return cpu_replay_launch((Queue){.native = &recorder->collector}, replay);
}

static Step *unreached_dependency(const Step *step) {
  for (int i = 0; i < 2; i++) {
    if (step->after[i] && !step->after[i]->reached) return step->after[i];
  }
  return NULL;
}

// Depth first, without recursion: a chain is as long as the script likes.
static void take_with_dependencies(Jobs *jobs, Step *step) {
  while (step) {
    step->reached = true;
    Step *needed = unreached_dependency(step);
    if (needed) {
      needed->waiting = step;
    } else {
      jobs_join(jobs, &step->jobs);
    }
    step = needed ? needed : step->waiting;
  }
}

tycho_status cpu_recorder_finish(Recorder *recorder, Replay **replay) {
  close_step(recorder);
  Jobs jobs = {0};
  for (size_t number = recorder->steps.count; number > 0; number--) {
    if (!step_at(recorder, number)->reached) take_with_dependencies(&jobs, step_at(recorder, number));
  }
  list_free(&recorder->steps);
  free(recorder);
  if (replay && (*replay = malloc(sizeof **replay))) {
    (*replay)->jobs = jobs;
    return TYCHO_OK;
  }
  jobs_free(&jobs);
  return replay ? OUT_OF_HOST_MEMORY() : TYCHO_OK;
}

tycho_status cpu_replay_launch(Queue queue, const Replay *replay) {
  return cpu_enqueue_copies(queue, &replay->jobs);
}

tycho_status cpu_replay_destroy(Replay *replay) {
  jobs_free(&replay->jobs);
  free(replay);
  return TYCHO_OK;
}

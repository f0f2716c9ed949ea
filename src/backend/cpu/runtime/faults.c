// Moving the faults of a graph's launch out of the graph's slots.
#include "backend/cpu/cpu.h"

typedef struct FaultMove {
  IndexFault *dst, *src;
  size_t count;
} FaultMove;

static void move_faults(const void *arguments) {
  const FaultMove *move = arguments;
  for (size_t i = 0; i < move->count; i++) fault_move(move->dst + i, move->src + i);
}

tycho_status cpu_move_faults(Queue queue, IndexFault *dst, IndexFault *src, size_t count) {
  return cpu_enqueue(queue, move_faults, &(FaultMove){dst, src, count}, sizeof(FaultMove));
}

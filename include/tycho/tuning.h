// Choosing a plan's algorithm by measurement, and keeping the choice in a file.
#ifndef TYCHO_TUNING_H
#define TYCHO_TUNING_H

#include "tycho/gemm.h"

// Blocks, for a few seconds at most unless a single product takes that long. Times the plan's algorithms on
// scratch operands, and keeps the default unless another is clearly faster.
TYCHO_API tycho_status tycho_gemm_plan_autotune(tycho_stream *stream, tycho_gemm_plan *plan);

// Adds the plan's algorithm to the file, or replaces its entry there. Blocks until the file is on disk.
// A file that holds anything else gives TYCHO_ERROR_IO, and is left as it is.
TYCHO_API tycho_status tycho_gemm_plan_save_tuning(const char *path, tycho_gemm_plan *plan);

typedef enum tycho_tuning_outcome {
  TYCHO_TUNING_LOADED = 0,
  TYCHO_TUNING_NO_FILE,
  TYCHO_TUNING_NO_ENTRY,
  TYCHO_TUNING_OTHER_DEVICE,     // the product was tuned only on other models
  TYCHO_TUNING_OTHER_LIBRARY,    // on this model, but with another version of the library
  TYCHO_TUNING_OTHER_ALGORITHM,  // the entry names none of the plan's algorithms
} tycho_tuning_outcome;

typedef struct tycho_tuning_report {
  tycho_tuning_outcome outcome;
  char notice[TYCHO_MESSAGE_SIZE];  // for people: why nothing was loaded, or else empty
} tycho_tuning_report;

// Takes the algorithm that the file has for this product, device and library. Finding none is no failure: it
// leaves the plan as it was, and `report` says why. A damaged file gives TYCHO_ERROR_IO.
TYCHO_API tycho_status tycho_gemm_plan_load_tuning(tycho_tuning_report *report, tycho_gemm_plan *plan,
                                                   const char *path);

#endif

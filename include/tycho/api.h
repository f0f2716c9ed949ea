// What every public header needs: linkage, and the names of the handles.
#ifndef TYCHO_API_H
#define TYCHO_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TYCHO_API extern "C" __attribute__((visibility("default")))
#else
#define TYCHO_API __attribute__((visibility("default")))
#endif

typedef struct tycho_array tycho_array;
typedef struct tycho_device tycho_device;
typedef struct tycho_event tycho_event;
typedef struct tycho_foreign tycho_foreign;
typedef struct tycho_foreign_state tycho_foreign_state;
typedef struct tycho_gemm_plan tycho_gemm_plan;
typedef struct tycho_graph tycho_graph;
typedef struct tycho_index tycho_index;
typedef struct tycho_kernel tycho_kernel;
typedef struct tycho_program tycho_program;
typedef struct tycho_quantized tycho_quantized;
typedef struct tycho_scratch tycho_scratch;
typedef struct tycho_stream tycho_stream;

#endif

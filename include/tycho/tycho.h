// The whole C API.
//
// Creation returns one reference, which the caller gives back with the type's `release`. Arguments are
// borrowed. `release` accepts NULL and never waits. Any thread may make any call, except that an array must
// not be resized while another thread uses it. A NULL stream is the default stream of the device in question.
// A call that fails has changed nothing, and tycho_error_message() says why it failed.
#ifndef TYCHO_TYCHO_H
#define TYCHO_TYCHO_H

#include "tycho/array.h"
#include "tycho/census.h"
#include "tycho/compare.h"
#include "tycho/copy.h"
#include "tycho/device.h"
#include "tycho/dlpack.h"
#include "tycho/dtype.h"
#include "tycho/elementwise.h"
#include "tycho/foreign.h"
#include "tycho/gemm.h"
#include "tycho/graph.h"
#include "tycho/indexed.h"
#include "tycho/info.h"
#include "tycho/interrupt.h"
#include "tycho/io.h"
#include "tycho/kernel.h"
#include "tycho/memory.h"
#include "tycho/ops.h"
#include "tycho/order.h"
#include "tycho/origin.h"
#include "tycho/profile.h"
#include "tycho/program.h"
#include "tycho/quantized.h"
#include "tycho/reduce.h"
#include "tycho/scratch.h"
#include "tycho/shapes.h"
#include "tycho/status.h"
#include "tycho/stream.h"
#include "tycho/timer.h"
#include "tycho/transformer.h"
#include "tycho/tuning.h"
#include "tycho/value.h"
#include "tycho/version.h"

#endif

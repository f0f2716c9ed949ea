// Fusing a product with the norm before it and the steps after it. They follow each other
// directly in one lane.
#include "graph/products.h"

#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "graph/passes.h"
#include "graph/product_join.h"

// A kernel in the making.
typedef struct Candidate {
  FusedProduct product;
  Footprint footprint;
  size_t count;
  Step *members[MAX_JOINED_STEPS];
} Candidate;

static bool add_member(Candidate *candidate, Step *step, const StepAccess *access) {
  if (!footprint_add(&candidate->footprint, access)) return false;
  candidate->members[candidate->count++] = step;
  return true;
}

static bool add_product(Candidate *candidate, Step *step) {
  StepAccess access = product_access(&candidate->product);
  return add_member(candidate, step, &access);
}

static bool is_accepted(const Candidate *candidate, Target target) {
  return target.backend->product_accepts(target.device, &candidate->product);
}

// The candidate has no member yet.
static bool start_with_norm(Candidate *candidate, Step *norm, Step *product, Target target) {
  if (!norm || norm->kernel != norm || norm->kind != TASK_NORM || norm->lane != product->lane) return false;
  Candidate longer = *candidate;
  StepAccess access;
  if (!product_join_norm(&longer.product, &access, norm->task) || !add_member(&longer, norm, &access) ||
      !add_product(&longer, product) || !is_accepted(&longer, target))
    return false;
  *candidate = longer;
  return true;
}

static bool extend(Candidate *candidate, Step *step, Target target) {
  if (step->lane != candidate->members[0]->lane) return false;
  Candidate longer = *candidate;
  StepAccess access;
  if (!product_join(&longer.product, &access, step) || !add_member(&longer, step, &access) ||
      !is_accepted(&longer, target))
    return false;
  *candidate = longer;
  return true;
}

static tycho_status run_product(const Launch *launch, const void *task) {
  return launch->backend->product_run(launch->queue, task, launch->workspace);
}

// Every step stores its result, so the kernel accesses all that they do.
static tycho_status fuse(StepList *list, Candidate *candidate) {
  Step model = {.kind = TASK_PRODUCT,
                .type = task_type_of(TASK_PRODUCT),
                .task = &candidate->product,
                .launch = run_product};
  size_t room = 1;
  for (size_t i = 0; i < candidate->count; i++) room += candidate->members[i]->access_count;
  model.accesses = malloc(room * sizeof(BufferAccess));
  if (!model.accesses) return OUT_OF_HOST_MEMORY();
  for (size_t i = 0; i < candidate->count; i++) {
    const Step *member = candidate->members[i];
    memcpy(model.accesses + model.access_count, member->accesses,
           member->access_count * sizeof(BufferAccess));
    model.access_count += member->access_count;
    if (member->workspace > model.workspace) model.workspace = member->workspace;
  }
  tycho_status status = step_list_fuse(list, &model, candidate->members, candidate->count);
  free(model.accesses);
  return status;
}

// Whether the step is a product that can take further steps.
static bool describe(Candidate *candidate, const Step *step, Target target) {
  *candidate = (Candidate){.count = 0};
  if (step->kind == TASK_GEMM) return target.backend->product_describe(&candidate->product, step->task);
  describe_indexed(&candidate->product, step->task, step->fault);
  return is_accepted(candidate, target);
}

tycho_status fuse_products(StepList *list, Steps steps, Target target) {
  if (!target.backend->product_describe) return TYCHO_OK;
  Step *previous = NULL;
  for (size_t at = 0; at < steps.count;) {
    Step *step = steps.items[at++];
    if (!step->kernel) continue;
    Step *before = previous;
    previous = step;
    if (step->kind != TASK_GEMM && step->kind != TASK_LINEAR_INDEXED) continue;
    Candidate candidate;
    if (!describe(&candidate, step, target)) continue;
    if (!start_with_norm(&candidate, before, step, target)) add_product(&candidate, step);
    while (at < steps.count && (!steps.items[at]->kernel || extend(&candidate, steps.items[at], target)))
      at++;
    TRY(fuse(list, &candidate));
  }
  return TYCHO_OK;
}

void product_report_to(FusedProduct *product, IndexFault *fault) {
  if (product->fault) product->fault = fault;
  for (int i = 0; i < PRODUCT_MAX_SCATTERS; i++) {
    if (product->scatters[i].fault) product->scatters[i].fault = fault;
  }
}

// Fusing a product with the steps before it and the steps after it. They follow each other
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

// The steps that a product can take before it: a norm, its sum with the residual, and the norm of that. Or
// only the last of them. A place without a step is NULL.
enum { PROLOGUE_STEPS = 3 };
typedef struct Prologue {
  Step *steps[PROLOGUE_STEPS];
} Prologue;

static void shift_into(Prologue *prologue, Step *step) {
  *prologue = (Prologue){{prologue->steps[1], prologue->steps[2], step}};
}

// The candidate has no member yet, and takes the prologue's steps from `first` on.
static bool start_with(Candidate *candidate, const Prologue *prologue, int first, Step *product,
                       Target target) {
  static const TaskKind KINDS[] = {TASK_NORM, TASK_ELEMENTWISE, TASK_NORM};
  Step *const *steps = prologue->steps;
  for (int i = first; i < PROLOGUE_STEPS; i++) {
    if (!steps[i] || steps[i]->kernel != steps[i] || steps[i]->kind != KINDS[i] ||
        steps[i]->lane != product->lane)
      return false;
  }
  Candidate longer = *candidate;
  StepAccess accesses[PROLOGUE_STEPS];
  if (!product_join_norm(&longer.product, &accesses[2], steps[2]->task)) return false;
  if (first == 0) {
    if (!product_join_residual(&longer.product, accesses, steps[0]->task, steps[1]->task)) return false;
    accesses[2].reads[0] = (Extent){0};  // it gets the sum in registers
  }
  for (int i = first; i < PROLOGUE_STEPS; i++) {
    if (!add_member(&longer, steps[i], &accesses[i])) return false;
  }
  if (!add_product(&longer, product) || !is_accepted(&longer, target)) return false;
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
  if (step->kind != TASK_GEMM && step->kind != TASK_LINEAR_INDEXED && step->kind != TASK_QUANTIZED_PRODUCT)
    return false;
  *candidate = (Candidate){.count = 0};
  if (step->kind == TASK_GEMM) return target.backend->product_describe(&candidate->product, step->task);
  if (step->kind == TASK_LINEAR_INDEXED) describe_indexed(&candidate->product, step->task, NULL);
  if (step->kind == TASK_QUANTIZED_PRODUCT) candidate->product = *(const FusedProduct *)step->task;
  candidate->product.fault = step->fault;
  return is_accepted(candidate, target);
}

// Whether a later product takes the step at `at` as the first of a whole prologue. That is cheaper than
// giving it to the product before, which would need a second kernel.
static bool starts_prologue(Steps steps, size_t at, Target target) {
  Prologue prologue = {{NULL}};
  if (steps.items[at]->kind != TASK_NORM) return false;
  for (; at < steps.count && !(prologue.steps[0] && steps.items[at]->kernel); at++) {
    if (steps.items[at]->kernel) shift_into(&prologue, steps.items[at]);
  }
  Candidate candidate;
  return at < steps.count && describe(&candidate, steps.items[at], target) &&
         start_with(&candidate, &prologue, 0, steps.items[at], target);
}

tycho_status fuse_products(StepList *list, Steps steps, Target target) {
  if (!target.backend->product_describe) return TYCHO_OK;
  Prologue latest = {{NULL}};
  for (size_t at = 0; at < steps.count;) {
    Step *step = steps.items[at++];
    if (!step->kernel) continue;
    Prologue before = latest;
    Candidate candidate;
    shift_into(&latest, step);
    if (!describe(&candidate, step, target)) continue;
    if (!start_with(&candidate, &before, 0, step, target) &&
        !start_with(&candidate, &before, PROLOGUE_STEPS - 1, step, target))
      add_product(&candidate, step);
    for (; at < steps.count; at++) {
      Step *next = steps.items[at];
      if (next->kernel && (starts_prologue(steps, at, target) || !extend(&candidate, next, target))) break;
    }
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

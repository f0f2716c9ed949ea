// Handing out slots, settling verdicts, and reporting faults.
#include "core/faults.h"

#include <inttypes.h>

#include "base/status.h"
#include "core/workspace.h"

enum {
  SLOTS_PER_PAGE = 16,  // these fill the pool's smallest block
  POLL_INTERVAL = 1024  // in pending verdicts
};

// A first-in, first-out list that holds a reference to each verdict.
typedef struct Verdicts {
  Verdict *first, *last;
  size_t count;
} Verdicts;

// What is kept for one timeline.
typedef struct Ledger {
  Verdicts pending, unreported;
  size_t pending_after_poll, unreported_after_pruning;
  Slots spare;  // the rest of the latest page
  size_t spare_count;
} Ledger;

static Ledger ledgers[MAX_TIMELINES];  // by the id of a timeline
static size_t outstanding;             // the verdicts in all their lists

static void push(Verdicts *list, Verdict *verdict) {
  verdict->next = NULL;
  *(list->count++ ? &list->last->next : &list->first) = verdict;
  list->last = verdict;
  outstanding++;
}

static Verdict *pop(Verdicts *list) {
  Verdict *verdict = list->first;
  list->first = verdict->next;
  list->count--;
  outstanding--;
  return verdict;
}

static Verdicts take_all(Verdicts *list) {
  Verdicts all = *list;
  *list = (Verdicts){0};
  return all;
}

static Ledger *ledger_of(const Timeline *timeline) {
  return &ledgers[timeline->id];
}

// Bounds the list for a program that never synchronizes. A wait reports only one fault, so of those whose
// data has gone, and which no read can report, the oldest is enough.
static void prune_unreported(Ledger *ledger) {
  bool has_abandoned = false;
  for (Verdicts left = take_all(&ledger->unreported); left.first;) {
    Verdict *verdict = pop(&left);
    bool abandoned = verdict->references == 1;
    if (verdict->reported || (abandoned && has_abandoned)) {
      verdict_release(verdict);
    } else {
      has_abandoned |= abandoned;
      push(&ledger->unreported, verdict);
    }
  }
  ledger->unreported_after_pruning = ledger->unreported.count;
}

// A fault that follows from bad input is no news, unless the input's own fault has been reported already.
static void judge(Verdict *verdict, Verdict *inherited) {
  const IndexFault *slot = verdict->slot;
  bool faulted = slot && __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE) == FAULT_WRITTEN;
  if (!faulted || (inherited && !inherited->reported)) {
    verdict->culprit = verdict_retain(inherited);
    return;
  }
  verdict->culprit = verdict;
  verdict->fault = *slot;
  Ledger *ledger = ledger_of(verdict->stamp.timeline);
  if (ledger->unreported.count > 2 * ledger->unreported_after_pruning) prune_unreported(ledger);
  push(&ledger->unreported, verdict_retain(verdict));
}

// The work of the oldest pending verdict must have ended, and so has that of its causes, even where their
// timelines do not know it yet. Each level of the recursion is on another timeline, because a cause is older
// than its effect.
static void settle_oldest(Ledger *ledger) {  // NOLINT(misc-no-recursion)
  Verdict *verdict = pop(&ledger->pending), *inherited = NULL;
  for (int i = 0; i < 2 && verdict->causes[i]; i++) {
    Verdict *cause = verdict->causes[i];
    Ledger *other = ledger_of(cause->stamp.timeline);
    while (cause->pending && other->pending.first) settle_oldest(other);
    if (cause->culprit && (!inherited || inherited->reported)) inherited = cause->culprit;
  }
  judge(verdict, inherited);
  verdict->pending = false;
  for (int i = 0; i < 2; i++) verdict_release(verdict->causes[i]);
  storage_drop(verdict->page);
  verdict_release(verdict);
  if (ledger->pending.count < ledger->pending_after_poll) ledger->pending_after_poll = ledger->pending.count;
  if (ledger->pending.count) return;
  storage_drop(ledger->spare.page);
  ledger->spare.page = NULL;
  ledger->spare_count = 0;
}

static void settle_ended(const Timeline *timeline) {
  Ledger *ledger = ledger_of(timeline);
  while (ledger->pending.first && stamp_ended(ledger->pending.first->stamp)) settle_oldest(ledger);
}

tycho_status faults_settle(Timeline *timeline) {
  Ledger *ledger = ledger_of(timeline);
  settle_ended(timeline);
  if (ledger->pending.count < ledger->pending_after_poll + POLL_INTERVAL) return TYCHO_OK;
  ledger->pending_after_poll = ledger->pending.count;
  TRY(timeline_poll(timeline));
  settle_ended(timeline);
  return TYCHO_OK;
}

tycho_status faults_settle_all(const tycho_device *device) {
  const Timeline *timeline = NULL;
  for (int id = 0; outstanding && (timeline = timeline_at(id)); id++) {
    if (timeline->device != device || !ledgers[id].pending.count) continue;
    TRY(stamp_finish(ledgers[id].pending.last->stamp));
    settle_ended(timeline);
  }
  return TYCHO_OK;
}

static tycho_status allocate_page(Storage **page, tycho_device *device, size_t count) {
  return device_allocate(page, device, TYCHO_SPACE_HOST, count * sizeof(IndexFault), NULL, true);
}

tycho_status slots_create(Slots *slots, tycho_device *device, size_t count) {
  tycho_status status = allocate_page(&slots->page, device, count);
  if (status == TYCHO_ERROR_MEMORY && outstanding) {
    TRY(faults_settle_all(device));
    status = allocate_page(&slots->page, device, count);
  }
  TRY(status);
  slots->first = (IndexFault *)slots->page->block->data;
  for (size_t i = 0; i < count; i++) slots->first[i].state = FAULT_NONE;
  return TYCHO_OK;
}

tycho_status slots_take(Slots *slots, const tycho_stream *stream, size_t count) {
  Ledger *ledger = ledger_of(stream->timeline);
  if (count >= SLOTS_PER_PAGE) return slots_create(slots, stream->device, count);
  if (count > ledger->spare_count) {
    Slots fresh;
    TRY(slots_create(&fresh, stream->device, SLOTS_PER_PAGE));
    storage_drop(ledger->spare.page);
    ledger->spare = fresh;
    ledger->spare_count = SLOTS_PER_PAGE;
  }
  *slots = ledger->spare;
  references_add(&slots->page->references);
  ledger->spare.first += count;
  ledger->spare_count -= count;
  return TYCHO_OK;
}

// Puts a new verdict in the place of one, which becomes its cause.
static tycho_status succeed(Verdict **verdict, Stamp stamp) {
  Verdict *successor = verdict_create(stamp);
  if (!successor) return OUT_OF_HOST_MEMORY();
  successor->causes[0] = *verdict;
  push(&ledger_of(stamp.timeline)->pending, verdict_retain(successor));
  *verdict = successor;
  return TYCHO_OK;
}

static bool has_direct_cause(const Verdict *verdict, const Verdict *cause) {
  return verdict->pending && (verdict->causes[0] == cause || verdict->causes[1] == cause);
}

tycho_status verdict_add_cause(Verdict **verdict, Stamp stamp, Verdict *cause) {
  if (cause->pending) settle_ended(cause->stamp.timeline);
  if (!cause->pending) cause = cause->culprit;
  if (!cause || cause == *verdict || (*verdict && has_direct_cause(*verdict, cause))) return TYCHO_OK;
  // A pending verdict is shared only within its timeline, so that a read never waits for a stream other than
  // the one that wrote the bytes.
  bool can_share = !cause->pending || cause->stamp.timeline == stamp.timeline;
  if (can_share && (!*verdict || has_direct_cause(cause, *verdict))) {
    verdict_release(*verdict);
    *verdict = verdict_retain(cause);
    return TYCHO_OK;
  }
  TRY(succeed(verdict, stamp));
  (*verdict)->causes[(*verdict)->causes[0] != NULL] = verdict_retain(cause);
  return TYCHO_OK;
}

tycho_status verdict_add_slot(Verdict **verdict, Stamp stamp, const Slots *slots, size_t slot,
                              const char *name) {
  TRY(succeed(verdict, stamp));
  references_add(&slots->page->references);
  (*verdict)->page = slots->page;
  (*verdict)->slot = slots->first + slot;
  (*verdict)->name = name ? name : "operation";
  return TYCHO_OK;
}

static tycho_status report(Verdict *culprit) {
  static const struct {
    const char *entry, *before_bound, *after_bound;
  } WORDS[] = {
      [FAULT_OF_INDEX] = {"index", "an axis of length ", ""},
      [FAULT_OF_LENGTH] = {"length", "", " keys"},
      [FAULT_OF_PAGE] = {"page", "", " pages"},
      [FAULT_OF_OFFSET] = {"offset", "", " queries; offsets start at 0 and never fall"},
  };
  const IndexFault *fault = &culprit->fault;
  culprit->reported = true;
  return FAIL(ARGUMENT, "in an earlier %s, %s %s is out of range for %s%" PRId64 "%s", culprit->name,
              WORDS[fault->kind].entry, scalar_text(fault->index).text, WORDS[fault->kind].before_bound,
              fault->length, WORDS[fault->kind].after_bound);
}

// The stamp of a verdict on the region that is still pending, or none.
static Stamp find_pending(const Taints *taints, const Region *region) {
  for (size_t i = 0; taints && i < taints->count; i++) {
    const Verdict *verdict = taints->items[i].verdict;
    if (!verdict->pending || !regions_overlap(&taints->items[i].region, region)) continue;
    settle_ended(verdict->stamp.timeline);
    if (verdict->pending) return verdict->stamp;
  }
  return (Stamp){0};
}

tycho_status faults_check(Storage *storage, const Region *region) {
  for (Stamp stamp; (stamp = find_pending(storage->taints, region)).timeline;) TRY(stamp_finish(stamp));
  taints_prune(&storage->taints);
  tycho_status status = TYCHO_OK;
  // All of them count as reported. The message that remains is the first one's.
  for (size_t i = storage->taints ? storage->taints->count : 0; i-- > 0;) {
    const Taint *taint = &storage->taints->items[i];
    if (regions_overlap(&taint->region, region)) status = report(taint->verdict->culprit);
  }
  return status;
}

// Takes all the faults of the tickets in (after, up_to], or the others would fail later waits for work that
// has none. It reports the oldest, which is the likeliest cause of the rest, unless `status` is a failure
// already.
static tycho_status report_tickets(tycho_status status, const Timeline *timeline, uint64_t after,
                                   uint64_t up_to) {
  settle_ended(timeline);
  Verdicts *unreported = &ledger_of(timeline)->unreported;
  for (Verdicts left = take_all(unreported); left.first;) {
    Verdict *culprit = pop(&left);
    if (culprit->stamp.ticket <= after || culprit->stamp.ticket > up_to) {
      push(unreported, culprit);
      continue;
    }
    if (!status && !culprit->reported) status = report(culprit);
    culprit->reported = true;
    verdict_release(culprit);
  }
  return status;
}

// A stream does not answer for the earlier streams that had its timeline.
static tycho_status report_stream(tycho_status status, const Timeline *timeline, uint64_t up_to) {
  return report_tickets(status, timeline, up_to > timeline->inherited ? timeline->inherited : 0, up_to);
}

tycho_status faults_report(Stamp awaited, const Clock *seen) {
  tycho_status status = TYCHO_OK;
  for (int id = 0; outstanding && id < seen->length; id++) {
    if (seen->tickets[id]) status = report_stream(status, timeline_at(id), seen->tickets[id]);
  }
  if (awaited.ticket <= awaited.timeline->inherited) return status;
  return report_stream(status, awaited.timeline, awaited.ticket);
}

tycho_status faults_report_device(const tycho_device *device) {
  tycho_status status = TYCHO_OK;
  const Timeline *timeline = NULL;
  for (int id = 0; outstanding && (timeline = timeline_at(id)); id++) {
    if (timeline->device == device) status = report_tickets(status, timeline, 0, UINT64_MAX);
  }
  return status;
}

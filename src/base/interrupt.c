// Each thread's interrupt check.
#include "base/interrupt.h"

#include "base/status.h"

static _Thread_local tycho_interrupt_check current;

tycho_interrupt_check tycho_interrupt_check_exchange(const tycho_interrupt_check *check) {
  tycho_interrupt_check before = current;
  current = check ? *check : (tycho_interrupt_check){0};
  return before;
}

bool interrupts_are_checked(void) {
  return current.requested != NULL;
}

tycho_status interrupt_poll(void) {
  return current.requested && current.requested(current.context) ? FAIL(INTERRUPTED, "interrupted!")
                                                                 : TYCHO_OK;
}

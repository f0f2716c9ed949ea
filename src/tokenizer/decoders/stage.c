// Handing a fragment to a stage.
#include "tokenizer/decoders/stage.h"

tycho_status stage_feed(Decoder *decoder, Stage *stage, const Fragment *fragment) {
  if (stage == decoder->stages_end) return buffer_append_text(&decoder->text, fragment->text);
  const Action *action = stage->rule->action;
  if (action->takes_fragments || (fragment->ends_token && !stage->pending.size)) {
    TRY(action->take(stage, fragment));
  } else {
    TRY(buffer_append_text(&stage->pending, fragment->text));
    if (!fragment->ends_token) return TYCHO_OK;
    Fragment token = {buffer_text(&stage->pending), true, BYTES};
    stage->pending.size = 0;
    TRY(action->take(stage, &token));
  }
  stage->progress.tokens += fragment->ends_token;
  return TYCHO_OK;
}

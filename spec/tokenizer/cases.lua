-- Checking a tokenizer against a case that make_pipelines.py recorded.
local cases = {}

local REPLACEMENT = "\u{FFFD}"

--- What a decoder returns for each id, then for `finish`.
function cases.stream(decoder, ids)
  local pieces = {}
  for i, id in ipairs(ids) do
    pieces[i] = decoder:push(id)
  end
  pieces[#ids + 1] = decoder:finish()
  return pieces
end

local function joined(list)
  return table.concat(list, " ")
end

local function add_encodings(checks, subject, case)
  local options = { pair = case.pair, split_special_tokens = case.split_special_tokens, offsets = false }
  checks[#checks + 1] = { "the ids", joined(case.ids), joined(subject:encode(case.text, options)) }
  options.offsets = true
  local ids, offsets, type_ids = subject:encode(case.text, options)
  local flat, zeros = {}, {}
  for i, offset in ipairs(offsets) do
    flat[2 * i - 1], flat[2 * i], zeros[i] = offset[1], offset[2], 0
  end
  checks[#checks + 1] = { "the ids with offsets", joined(case.ids), joined(ids) }
  checks[#checks + 1] = { "the offsets", joined(case.offsets), joined(flat) }
  checks[#checks + 1] = { "the type ids", joined(case.type_ids or zeros), joined(type_ids) }
end

--- With byte fallback, a stream keeps the characters that come before a bad byte, and `decode` does not.
local function add_decodings(checks, subject, case)
  for skip, expected in pairs({ [false] = case.decoded, [true] = case.skipped or case.decoded }) do
    local options = { skip_special_tokens = skip }
    checks[#checks + 1] = { "the text", expected, subject:decode(case.ids, options) }
    if not (subject:id("<0x74>") and expected:find(REPLACEMENT, 1, true)) then
      checks[#checks + 1] = { "the stream", expected, table.concat(cases.stream(subject:decoder(options), case.ids)) }
    end
  end
end

--- Describes the first result that differs from the recorded one, if any does.
function cases.difference(subject, case)
  local checks = {}
  if case.text then
    add_encodings(checks, subject, case)
  end
  add_decodings(checks, subject, case)
  for _, check in ipairs(checks) do
    if check[2] ~= check[3] then
      local input = case.text or joined(case.ids)
      return ("%s of %q\n  expected %q\n  got      %q"):format(check[1], input, check[2], check[3])
    end
  end
end

return cases

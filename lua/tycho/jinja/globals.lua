-- The functions that every template can call: Jinja's, and the two that transformers adds.
local builtin = require("tycho.jinja.builtin")
local limits = require("tycho.jinja.limits")
local printing = require("tycho.jinja.printing")
local text = require("tycho.jinja.text")
local values = require("tycho.jinja.values")

local ipairs, math, os = ipairs, math, os
local define, expect = builtin.define, values.expect

local MAX_RANGE = 100000 -- that of Jinja's sandbox

---@type table<string, tycho.jinja.Builtin>
local functions = {}

functions.range = define("start stop? step?", function(_, start, stop, step)
  if stop == nil then
    start, stop = 0, start
  end
  start, stop = expect(start, "int", "the start of a range"), expect(stop, "int", "the end of a range")
  step = step == nil and 1 or expect(step, "int", "the step of a range")
  local range, count = { kind = "range" }, math.ceil((stop - start) / step)
  if step == 0 then
    limits.fail("the step of a range must not be 0")
  elseif count > MAX_RANGE then
    limits.exceeded("a range has more than %d numbers", MAX_RANGE)
  end
  for i = 1, count do
    range[i] = start + (i - 1) * step
  end
  limits.spend_bytes(8 * #range)
  return range
end)

function functions.dict(name, _, arguments, named)
  if #arguments > 1 then
    limits.fail("'%s' takes at most 1 argument without a name, got %d", name, #arguments)
  end
  local dict = values.dict()
  for _, source in ipairs({ #arguments == 0 and dict or arguments[1], named }) do
    for _, pair in ipairs(values.kind(source) == "dict" and values.pairs("list", source) or values.items(source)) do
      pair = values.items(pair)
      values.put(dict, #pair ~= 2 and limits.fail("'%s' needs pairs of a key and a value", name) or pair[1], pair[2])
    end
  end
  return dict
end

function functions.namespace(...)
  return { kind = "namespace", map = functions.dict(...).map }
end

functions.raise_exception = define("message", function(_, message)
  limits.fail("%s", text.bytes(printing.str(message)):sub(1, 1000))
end)

-- Python's local time has no zone. Each field is converted by itself, so that C never sees a format of the template's.
local FIXED_FIELDS = { ["%z"] = "", ["%Z"] = "", ["%f"] = "000000" }

functions.strftime_now = define("format", function(_, format)
  local now = os and os.time() or limits.unsupported("strftime_now, in a state without Lua's os library,")
  return text.rewrite(expect(format, "str", "the format"), "%%[-_^]?.?", function(field)
    limits.spend(64)
    return FIXED_FIELDS[field] or field:find("[aAbBcCdDeFgGhHIjklmMnpPrRsStTuUVwWxXyY%%]", 2) and os.date(field, now)
      or limits.unsupported("the field '%s' of strftime_now", field)
  end)
end)

local globals = {}
for name in ("range dict namespace raise_exception strftime_now cycler joiner lipsum"):gmatch("%S+") do
  globals[name] = builtin.bind(functions, "function", name)
end
globals.strftime_now = os and globals.strftime_now -- templates ask whether it is defined

return globals

local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local tycho = require("tycho")

-- The sets of an n-gram's last tokens, by those before them.
local function ngram_endings(tokens, length, size)
  local endings = {}
  for last = size, length do
    local before = table.concat(tokens, " ", last - size + 1, last - 1)
    endings[before] = endings[before] or {}
    endings[before][tokens[last]] = true
  end
  return length >= size and endings[table.concat(tokens, " ", length - size + 2, length)] or {}
end

local function reference(logits, tokens, settings)
  local seen, counts, result = {}, {}, {}
  for i = 1, settings.length do
    seen[tokens[i]] = true
    counts[tokens[i]] = (counts[tokens[i]] or 0) + (i > settings.start and 1 or 0)
  end
  local banned = settings.ngram > 0 and ngram_endings(tokens, settings.length, settings.ngram) or {}
  for i, logit in ipairs(logits) do
    local factor, count = seen[i - 1] and settings.repetition or 1, counts[i - 1] or 0
    result[i] = banned[i - 1] and -math.huge
      or (logit < 0 and logit * factor or logit / factor) - count * settings.frequency
        - math.min(count, 1) * settings.presence
  end
  return result
end

describe("penalize", function()
  it("applies each penalty, and spares the prompt all but that for repetition", function()
    expect.sweep({ dtype = { "float32", "float16", "bfloat16" } }, function(case)
      local logits, tokens = tycho.array({ 4, -4, 8, 2, 1 }, case.dtype), tycho.array({ 0, 1, 2, 2, 2, 3 }, "int32")
      assert.same({ 4, -4, 8, 2, 1 }, logits:penalize(tokens):table())
      assert.same({ 2, -8, 4, 1, 1 }, logits:penalize(tokens, { repetition = 2 }):table())
      assert.same({ 4, -4, 7, 1, 1 }, logits:penalize(tokens, { presence = 1, start = 2 }):table())
      assert.same({ 4, -4, 9, 2.5, 1 }, logits:penalize(tokens, { frequency = -0.5, start = 3 }):table())
      logits:penalize(tokens, { ngram = 2, length = tycho.array(5, "int64"), out = logits })
      assert.same({ 4, -4, -math.huge, 2, 1 }, logits:table())
    end)
  end)

  it("gives each row of a large vocabulary its own settings, also in place", function()
    local settings = {
      { length = 3000, start = 1000, repetition = 1.25, presence = 0.5, frequency = 0.125, ngram = 0 },
      { length = 1500, start = 0, repetition = 0.5, presence = 0, frequency = -1, ngram = 3 },
      { length = 20, start = 30, repetition = 2, presence = 1, frequency = 1, ngram = 1 },
      { length = 0, start = 0, repetition = 2, presence = 1, frequency = 1, ngram = 2 },
    }
    local width, source, tokens, options = 3 * 4096 + 5, random(1), {}, {}
    local logits, common = tycho.randn({ #settings, width }, { seed = 1 }), { 0, 4095, 4096, 8191, width - 1 }
    local expected = logits:table()
    for row, own in ipairs(settings) do
      tokens[row] = {}
      for i = 1, 3000 do
        tokens[row][i] = i % 500 < 400 and common[source:integer(1, #common)] or source:integer(0, width - 1)
      end
      tokens[row][1499], tokens[row][1500] = 0, 4096
      expected[row] = reference(expected[row], tokens[row], own)
    end
    for name in pairs(settings[1]) do
      local column, is_count = {}, name == "length" or name == "start" or name == "ngram"
      for row, own in ipairs(settings) do
        column[row] = own[name]
      end
      options[name] = tycho.array(column, is_count and "int64" or "float32")
    end
    for _, out in ipairs({ tycho.zeros_like(logits), logits }) do
      options.out = out
      assert.close(tycho.array(expected), logits:penalize(tycho.array(tokens, "int64"), options))
    end
  end)

  it("ignores tokens that are no position, and keeps a length within the tokens", function()
    local tokens = tycho.array({ { -1, 1, 3, 2 ^ 40 }, { 0, 1, 2, 0 } }, "int64")
    local options = { presence = 1, length = tycho.array({ 99, -5 }, "int8") }
    assert.same({ { 0, -1, 0 }, { 0, 0, 0 } }, tycho.zeros({ 2, 3 }):penalize(tokens, options):table())
    assert.same({ { 0 }, { 0 } }, tycho.zeros({ 2, 1 }):penalize(tokens:slice(1, 0, 0), options):table())
  end)

  it("handles strided arrays, and settings that broadcast", function()
    expect.sweep({ layout = placed.layouts }, function(case)
      local function numbered(i)
        return i
      end
      local logits = placed.new("float32", { 2, 3, 4 }, { layout = case.layout, values = numbered })
      local tokens = placed.new("int16", { 2, 3, 1 }, { layout = case.layout, values = numbered })
      local out = placed.new("float32", { 2, 3, 4 }, { layout = case.layout })
      logits.array:penalize(tokens.array, { presence = tycho.array({ 10, 20, 30 }, "float64"), out = out.array })
      out:check(function(i)
        return i - (({ [2] = 10, [7] = 20, [12] = 30 })[i] or 0)
      end)
    end)
  end)

  it("refuses bad settings and tokens", function()
    local x, tokens = tycho.zeros({ 2, 3 }), tycho.zeros({ 2, 5 }, "int64")
    for text, options in pairs({
      ["repetition must be a finite float32 above 0, got 0"] = { repetition = 0 },
      ["presence must be a finite float32, got inf"] = { presence = math.huge },
      ["ngram must be an integer, got 1.5"] = { ngram = 1.5 },
      ["start must be 0 or more, got -1"] = { start = -1 },
      ["frequency must broadcast to {2}, got {3}"] = { frequency = tycho.zeros(3) },
    }) do
      expect.refused("argument", text, x.penalize, x, tokens, options)
    end
    expect.refused("argument", "apart from the last axis, got {5}", x.penalize, x, tokens:select(0, 0))
  end)
end)

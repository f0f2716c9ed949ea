local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local tycho = require("tycho")

local DTYPES = { "float32", "float16", "bfloat16" }
local DRAWS = 2000

-- By sorting. A logit that equals the last one kept is kept too.
local function probabilities(logits, options)
  local sorted, temperature = { unpack(logits) }, options.temperature or 1
  table.sort(sorted, function(a, b)
    return a > b
  end)
  local function mass_from(floor)
    local mass = 0
    for _, logit in ipairs(sorted) do
      mass = mass + (logit >= floor and math.exp((logit - sorted[1]) / temperature) or 0)
    end
    return mass
  end
  local floor = sorted[options.top_k] or -math.huge
  local wanted = (options.top_p or 1) * mass_from(floor)
  for _, logit in ipairs(options.top_p and sorted or {}) do
    if mass_from(logit) >= wanted then
      floor = logit
      break
    end
  end
  floor = math.max(floor, sorted[1] + temperature * math.log(options.min_p or 0))
  local result, total = {}, mass_from(floor)
  for i, logit in ipairs(logits) do
    result[i] = logit >= floor and math.exp((logit - sorted[1]) / temperature) / total or 0
  end
  return result
end

local function counts_of(draws, choices)
  local counts = {}
  for i = 1, choices do
    counts[i] = 0
  end
  for _, position in ipairs(draws:table()) do
    counts[position + 1] = counts[position + 1] + 1
  end
  return counts
end

-- Each count must lie within 5 standard deviations, so an excluded position is never drawn.
local function check_counts(counts, expected, draws)
  for i, p in ipairs(expected) do
    assert.near(draws * p, counts[i], 5 * math.sqrt(draws * p * (1 - p)) + (p > 0 and 1 or 0), "position " .. i - 1)
  end
end

local function repeated(row, count)
  return tycho.zeros({ count, 1 }, row.dtype) + row
end

describe("sample", function()
  it("takes the first of the largest at temperature 0", function()
    local logits = tycho.array({ { 1, 5, 5 }, { 2, 0, -1 } }, "bfloat16")
    local ids = tycho.sample(logits, { temperature = 0, top_k = 2, top_p = 0.5 })
    assert.same({ "int64", { 1, 0 } }, { ids.dtype, ids:table() })
    assert.equal(ids, logits:neg():sample({ temperature = 0, out = ids }))
    assert.same({ 0, 2 }, ids:table())
  end)

  it("draws by the probabilities that temperature, top_k, top_p and min_p leave", function()
    local settings = {
      {},
      { temperature = 0.5 },
      { temperature = 3, top_k = 4 },
      { top_k = 3 },
      { top_p = 0.8 },
      { temperature = 2, top_k = 7, top_p = 0.9 },
      { top_k = 100, top_p = 1 },
      { top_p = 0 },
      { min_p = 0.2 },
      { min_p = 1 },
      { temperature = 2, top_p = 0.95, min_p = 0.3 },
    }
    expect.sweep({ options = settings }, function(case)
      local row = tycho.array({ 0.5, -1, 2, 0, -0.25, 1, -math.huge, 1, -3, 1.5 })
      case.options.seed = 1
      local counts = counts_of(repeated(row, DRAWS):sample(case.options), 10)
      check_counts(counts, probabilities(row:table(), case.options), DRAWS)
    end)
  end)

  -- The heat makes every logit that is kept as likely, and the logits differ only in their last bits.
  it("keeps exactly the top_k or top_p of a long row", function()
    local settings = { { top_k = 5 }, { top_p = 4.5 / 2500 }, { top_k = 10, top_p = 0.45 } }
    expect.sweep({ options = settings, middle = { -7, 7 } }, function(case)
      local logits = {}
      for i = 1, 2500 do
        logits[i] = case.middle + i * 2 ^ -21
      end
      local row = tycho.array(random(2):shuffle(logits))
      case.options.temperature, case.options.seed = 1000, 2
      local counts = counts_of(repeated(row, 100):sample(case.options), #logits)
      for i, logit in ipairs(logits) do
        assert.equal(logit > case.middle + 2495 * 2 ^ -21, counts[i] > 0)
      end
    end)
  end)

  it("reaches the end of a row as long as a large vocabulary, in every dtype", function()
    expect.sweep({ dtype = DTYPES }, function(case)
      local logits = tycho.randn({ 2, 151937 }, case.dtype, { seed = 3 })
      logits:select(0, 0):select(0, -1):fill(40)
      logits:select(0, 1):select(0, 70001):fill(40)
      assert.same({ 151936, 70001 }, logits:sample({ top_k = 50, top_p = 0.9, seed = 1 }):table())
      assert.same({ 151936, 70001 }, logits:sample({ seed = 1 }):table())
    end)
  end)

  it("depends on the seed, the counter and the row, and on nothing else", function()
    local logits, one = tycho.zeros({ 8, 1000 }), tycho.array(1, "int32")
    local first = logits:sample({ seed = 5 }):table()
    assert.same(first, logits:cast("float16"):sample({ seed = 5, counter = one - 1 }):table())
    assert.same({ unpack(first, 1, 3) }, logits:slice(0, 0, 3):sample({ seed = 5 }):table())
    assert.same(first, logits:to("cpu"):sample({ seed = 5 }):table())
    assert.are_not.same(first, logits:sample({ seed = 6 }):table())
    assert.are_not.same(logits:sample({ seed = 6 }):table(), logits:sample({ seed = 5, counter = one }):table())
    assert.are_not.same(logits:sample():table(), logits:sample():table())
  end)

  it("draws the same from a row among few and among many", function()
    local logits = tycho.randn({ 520, 4100 }, { seed = 4 })
    logits:slice(1, 150, -150):fill(-math.huge)
    expect.sweep({ options = { { seed = 5 }, { seed = 5, top_k = 200, top_p = 0.9 } } }, function(case)
      local few, many = logits:slice(0, 0, 40):sample(case.options), logits:sample(case.options)
      assert.same(few:table(), many:slice(0, 0, 40):table())
    end)
  end)

  it("draws anew at each launch of a graph that counts", function()
    local logits, counter = tycho.array({ 0, 1, 2 }), tycho.zeros(1, "int64")
    local draws = tycho.zeros(400, "int64")
    local graph = tycho.capture(function()
      draws:copy_indexed(logits:reshape({ 1, 3 }):sample({ seed = 7, counter = counter }), { dst_index = counter })
      counter:add(1, { out = counter })
    end)
    for _ = 1, 400 do
      graph()
    end
    check_counts(counts_of(draws, 3), probabilities({ 0, 1, 2 }, {}), 400)
  end)

  it("handles strided logits and results", function()
    expect.sweep({ dtype = DTYPES, layout = placed.layouts }, function(case)
      local logits = placed.new(case.dtype, { 2, 3, 7 }, {
        layout = case.layout,
        values = function(i)
          return (i - 1) % 7 == math.floor((i - 1) / 7) and 1 or 0
        end,
      })
      local out = placed.new("int64", { 2, 3 }, { layout = case.layout })
      logits.array:sample({ top_k = 1, out = out.array })
      out:check(function(i)
        return i - 1LL
      end)
    end)
  end)

  it("agrees with argmax where the largest is not finite, and at the extremes of temperature", function()
    local huge = math.huge
    local logits = tycho.array({ { 0, 0 / 0, huge }, { 0, 1, huge }, { -huge, -huge, -huge }, { -huge, -3e38, -huge } })
    expect.sweep({ temperature = { 1e-300, 1, 1e300 }, top_p = { 0.5, 1 } }, function(options)
      assert.same({ 1, 2, 0, 1 }, logits:sample(options):table())
    end)
    assert.equal(1, tycho.array({ -3e38, 3e38, 0 }):sample({ temperature = 1e-300 }):item())
  end)

  it("refuses bad settings and logits", function()
    local x = tycho.zeros({ 2, 3 })
    for text, options in pairs({
      ["temperature must be finite and 0 or more, got -1"] = { temperature = -1 },
      ["top_k must be 0 or more, got -1"] = { top_k = -1 },
      ["top_k must be an integer, got 1.5"] = { top_k = 1.5 },
      ["top_p must be from 0 to 1, got 90"] = { top_p = 90 },
      ["min_p must be from 0 to 1, got -1"] = { min_p = -1 },
      ["temperature must broadcast to {2}, got {3}"] = { temperature = tycho.zeros(3) },
      ["counter must broadcast to {2}, got {3}"] = { counter = tycho.arange(3) },
      ["out must be int64 {2}"] = { out = tycho.zeros(2) },
    }) do
      expect.refused("argument", text, x.sample, x, options)
    end
    expect.refused("argument", "from 1 to 16777216 logits in a row, got 0", tycho.sample, tycho.zeros({ 2, 0 }))
    expect.refused("argument", "got 16777217", tycho.sample, tycho.DeviceArray(2 ^ 24 + 1, "float16"))
    expect.refused("argument", "got int64; convert it with `cast`", tycho.sample, tycho.arange(3))
    assert.same({ 0 }, tycho.zeros({ 0, 3 }):sample().shape)
  end)
end)

describe("sample from a vocabulary", function()
  local VOCABULARY = 128256

  local function row_of(length, logit_at)
    local logits = {}
    for i = 1, length do
      logits[i] = logit_at(i)
    end
    return logits
  end

  local function bell(length)
    local source = random(length)
    return row_of(length, function()
      return 3 * (source:signed() + source:signed() + source:signed())
    end)
  end

  local function least_kept(sorted, options)
    local floor, masses, total = sorted[options.top_k] or -math.huge, {}, 0
    if not options.top_p then
      return floor
    end
    for i, logit in ipairs(sorted) do
      total = total + (logit >= floor and math.exp((logit - sorted[1]) / (options.temperature or 1)) or 0)
      masses[i] = total
    end
    for i, logit in ipairs(sorted) do
      if masses[i] >= options.top_p * total then
        return logit
      end
    end
  end

  -- The noise depends on the position alone. So filters must draw what the CPU draws without any, once the logits
  -- that sorting rules out are -inf.
  local function check_filters(row, settings, rows)
    local logits, sorted = row:table(), row:table()
    table.sort(sorted, function(a, b)
      return a > b
    end)
    expect.sweep({ options = settings }, function(case)
      local floor = least_kept(sorted, case.options)
      local kept = tycho.array(row_of(#logits, function(i)
        return logits[i] >= floor and logits[i] or -math.huge
      end))
      local expected = repeated(kept, rows):to("cpu"):sample({ temperature = case.options.temperature, seed = 4 })
      case.options.seed = 4
      assert.same(expected:table(), repeated(row, rows):sample(case.options):table())
    end)
  end

  it("draws from what sorting keeps, in every dtype", function()
    expect.sweep({ dtype = DTYPES }, function(case)
      check_filters(tycho.array(bell(VOCABULARY), case.dtype), {
        { temperature = 0.8 },
        { temperature = 0.8, top_k = 50, top_p = 0.9 },
        { temperature = 5, top_k = 128 },
        { temperature = 5, top_k = 129 },
        { temperature = 2, top_p = 0.3 },
        { temperature = 2, top_k = 5000, top_p = 0.5 },
      }, 3)
    end)
  end)

  -- Half of the row ties one bit below the best, so a floor that is off by one logit changes most draws.
  it("puts the floor exactly at the edge of a crowd of ties", function()
    expect.sweep({ best = { 40, 3000 } }, function(case)
      local logits = row_of(VOCABULARY, function(i)
        return -7 + (i <= case.best and i or -(i % 2)) * 2 ^ -21
      end)
      check_filters(tycho.array(random(5):shuffle(logits)), {
        { temperature = 1e6, top_k = case.best },
        { temperature = 1e6, top_k = case.best + 1 },
        { temperature = 1e6, top_p = (case.best - 0.5) / VOCABULARY },
        { temperature = 1e6, top_p = (case.best + 0.5) / VOCABULARY },
      }, 4)
    end)
  end)

  it("takes rows that are level, sorted or mostly masked", function()
    local shapes = {
      level = function()
        return 1
      end,
      rising = function(i)
        return i / 1000
      end,
      masked = function(i)
        return i % 9000 == 0 and i / 50000 or -math.huge
      end,
    }
    expect.sweep({ shape = { "level", "rising", "masked" } }, function(case)
      local settings = { { top_k = 50, top_p = 0.9 }, { top_k = 100 }, { top_k = 1000, top_p = 0.6 } }
      check_filters(tycho.array(row_of(VOCABULARY + 1, shapes[case.shape])), settings, 3)
    end)
  end)

  it("gives each of many rows its own draw, on both sides of the length that one block takes", function()
    expect.sweep({ length = { 4096, 4097 } }, function(case)
      local settings = { { temperature = 9, top_k = 4, top_p = 0.6 }, { top_p = 0.05 } }
      check_filters(tycho.array(bell(case.length), "float16"), settings, 131)
      local logits = tycho.randn({ 131, case.length + 3 }, "float32", { seed = 7 }):slice(1, 3, case.length + 3)
      local largest = logits:argmax({ axis = -1 }):table()
      assert.same(largest, logits:sample({ top_k = 1 }):table())
      assert.same(largest, logits:sample({ top_p = 0 }):table())
    end)
  end)

  it("draws from a row with its own settings and seed as from that row alone", function()
    local settings = {
      { temperature = 0, top_k = 0, top_p = 1, min_p = 0 },
      { temperature = 0, top_k = 5, top_p = 0.5, min_p = 0 },
      { temperature = 2, top_k = 0, top_p = 1, min_p = 0 },
      { temperature = 2, top_k = 0, top_p = 1, min_p = 0.5 },
      { temperature = 3, top_k = 50, top_p = 0.75, min_p = 0 },
      { temperature = 3, top_k = 500, top_p = 1, min_p = 0 },
      { temperature = 1, top_k = 0, top_p = 0.25, min_p = 0 },
      { temperature = 4, top_k = 300, top_p = 0.5, min_p = 0.125 },
    }
    local each = { seeds = tycho.arange(#settings) + 11 }
    for name in pairs(settings[1]) do
      local column = row_of(#settings, function(i)
        return settings[i][name]
      end)
      each[name] = tycho.array(column, name == "top_k" and "int32" or "float32")
    end
    expect.sweep({ length = { 1000, 20001 }, step = { 1, 2, 3 } }, function(case)
      local logits = tycho.randn({ #settings, case.length }, { seed = case.step })
      each.counter = tycho.array(case.step, "int64")
      local alone = row_of(#settings, function(i)
        settings[i].seed, settings[i].counter = 10 + i, each.counter
        return logits:select(0, i - 1):sample(settings[i]):item()
      end)
      assert.same(alone, logits:sample(each):table())
    end)
  end)

  it("brings the entries of a setting's array into range", function()
    local logits = tycho.randn({ 4, 5000 }, { seed = 8 })
    local largest, free = logits:argmax(-1):table(), logits:sample({ seed = 1 }):table()
    local low, high = tycho.array({ 0, -1, -1e30, -math.huge }), tycho.array({ 1, 2, 1e30, math.huge })
    local nan = low * (0 / 0)
    for _, options in ipairs({ { temperature = low }, { temperature = nan }, { top_p = low }, { min_p = high } }) do
      assert.same(largest, logits:sample(options):table())
    end
    local top_k = tycho.array({ 0, -1, 5000, 2 ^ 40 }, "int64")
    assert.same(free, logits:sample({ top_k = top_k, top_p = high, min_p = low, seed = 1 }):table())
  end)

  it("gives the first position of a largest logit that is not finite", function()
    local logits = tycho.randn({ 3, VOCABULARY }, "float32", { seed = 6 })
    logits:select(0, 0):slice(0, 100, 200):fill(math.huge)
    logits:select(0, 0):slice(0, 90001, 99000):fill(0 / 0)
    logits:select(0, 1):slice(0, 70001, 99000):fill(math.huge)
    logits:select(0, 2):fill(-math.huge)
    expect.sweep({ top_k = { 0, 50, 5000 }, top_p = { 0.9, 1 } }, function(options)
      assert.same({ 90001, 70001, 0 }, logits:sample(options):table())
    end)
  end)
end)

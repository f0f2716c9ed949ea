local child = require("spec.support.child")
local expect = require("spec.support.expect")
local files = require("spec.io.files")
local gemm = require("spec.support.gemm")
local tycho = require("tycho")

local FIXTURE = "spec/gemm/fixtures/version1.json"
local QUIET = { quiet = true }

-- The fixture's product, with these changes.
local function layer(changes)
  local case = { dtype = "float16", trans_b = true, bias = true, activation = "relu" }
  for key, value in pairs(changes or {}) do
    case[key] = value
  end
  return gemm.plan(case), case
end

local function last_algorithm(plan)
  local algorithms = plan:algorithms()
  return algorithms[#algorithms]
end

local function with_field(text, key, value)
  return (text:gsub('("' .. key .. '": )"[^"]*"', '%1"' .. value .. '"'))
end

local function count_entries(path)
  return select(2, files.read(path):gsub('"problem"', ""))
end

-- The fixture, as if this device and library had saved the plan's last algorithm.
local function local_fixture()
  local path = files.scratch("own.json")
  local plan = layer():save_tuning(path)
  local own, text = files.read(path), files.read(FIXTURE)
  for _, key in ipairs({ "device", "library", "library_version" }) do
    text = with_field(text, key, own:match('"' .. key .. '": "([^"]+)"'))
  end
  return with_field(text, "algorithm", last_algorithm(plan).name)
end

local function assert_ignored(notice, path)
  local plan = layer()
  local before = plan:info()
  local loaded, text = plan:load_tuning(path, QUIET)
  assert.is_false(loaded)
  assert.matches(path .. ": ", text, 1, true)
  assert.matches(notice, text, 1, true)
  assert.same(before, plan:info())
end

describe("autotune", function()
  it("times the candidates, and keeps the default unless another is 3% faster", function()
    expect.sweep({ dtype = { "float64", "float16", "float8_e4m3", "int8" }, bias = { false, true } }, function(changes)
      local plan, case = layer(changes)
      assert.is_false(plan:info().tuned)
      assert.is_nil(plan:algorithms()[1].time_ms)
      assert.equal(plan, plan:autotune())
      local algorithms, info = plan:algorithms(), plan:info()
      local best = algorithms[1]
      for _, algorithm in ipairs(algorithms) do
        best = (algorithm.time_ms or math.huge) < best.time_ms and algorithm or best
      end
      assert.is_true(info.tuned and best.time_ms > 0)
      assert.same(best.time_ms < 0.97 * algorithms[1].time_ms and best or algorithms[1], info.algorithm)
      gemm.check(case, plan)
      assert.is_false(plan:set_algorithm(nil):info().tuned)
    end)
  end)

  it("takes a stream, a batch and an empty product", function()
    local stream = tycho.Stream()
    assert.is_true(layer({ batch = 2 }):autotune({ stream = stream }):info().tuned)
    assert.is_true(layer({ mnk = { 0, 4, 4 } }):autotune(stream):info().tuned)
    local plan = layer()
    expect.refused("argument", "unknown option 'rounds'", plan.autotune, plan, { rounds = 3 })
  end)

  it("changes nothing when its operands do not fit", function()
    local plan = tycho.GemmPlan({ m = 2048, n = 2048, k = 2048 })
    local before = plan:set_algorithm(last_algorithm(plan).id):info()
    tycho.memory.set_limit(tycho.memory.stats().in_use + 24 * 2 ^ 20)
    finally(function()
      tycho.memory.set_limit(nil)
    end)
    expect.refused("memory", "limit", plan.autotune, plan)
    assert.same(before, plan:info())
  end)
end)

describe("a tuning file", function()
  after_each(files.clean_up)

  it("loads what 0.1.0 saved for int8 on the CPU", function()
    local path = files.scratch("int8.json")
    local plan = tycho.GemmPlan({ m = 8, n = 16, k = 32, dtype = "int8", device = "cpu" }):save_tuning(path)
    files.write("int8.json", with_field(files.read(path), "algorithm", "dgemm in tiles"))
    assert.is_true(plan:load_tuning(path))
    assert.is_true(plan:info().tuned)
  end)

  it("brings back each algorithm", function()
    local path, plan = files.scratch("tuning.json"), layer()
    for _, algorithm in ipairs(plan:algorithms()) do
      assert.equal(plan, plan:set_algorithm(algorithm.id):save_tuning(path))
      local again = layer()
      assert.same({ true }, { again:load_tuning(path) })
      assert.same(algorithm, again:info().algorithm)
      assert.is_true(again:info().tuned)
    end
    assert.equal(1, count_entries(path))
    assert.same({ "tuning.json" }, files.list(files.scratch("")))
  end)

  it("has an entry for each product", function()
    local path = files.scratch("tuning.json")
    local products = {
      {}, { mnk = { 8, 40, 32 } }, { mnk = { 24, 8, 32 } }, { mnk = { 24, 40, 8 } }, { mnk = { 0, 40, 32 } },
      { batch = 2 }, { dtype = "bfloat16", out_dtype = "float16" }, { out_dtype = "float32" }, { compute = "tf32" },
      { trans_a = true }, { trans_b = false }, { bias = false }, { activation = false },
      { dtype = "float8_e4m3" }, { dtype = "float8_e4m3", b_dtype = "float8_e5m2" },
    }
    expect.sweep({ product = products }, function(case)
      local plan = layer(case.product)
      assert.is_false((plan:load_tuning(path)))
      plan:save_tuning(path)
    end)
    assert.equal(#products, count_entries(path))
    expect.sweep({ product = products }, function(case)
      assert(layer(case.product):load_tuning(path))
    end)
  end)

  it("loads in version 1, also as editors save it", function()
    local text = local_fixture()
    local forms = {
      plain = text,
      marked = "\239\187\191" .. text,
      crlf = text:gsub("\n", "\r\n"),
      minified = text:gsub("\n *", ""),
      reordered = text:gsub('"m": 24,(%s*)"n": 40,', '"n": 40,%1"m": 24,'),
      annotated = text:gsub('"device"', '"note": 1, "device"'),
    }
    for name, form in pairs(forms) do
      local plan = layer()
      assert(plan:load_tuning(files.write(name .. ".json", form)))
      assert.same(last_algorithm(plan), plan:info().algorithm)
    end
  end)

  it("is written as the fixture is", function()
    local plan, path = layer(), files.scratch("tuning.json")
    plan:set_algorithm(last_algorithm(plan).id):save_tuning(path)
    assert.equal(local_fixture(), files.read(path))
  end)

  it("keeps the entries of other devices and versions, and finds its own among them", function()
    for _, other in ipairs({ files.read(FIXTURE), with_field(local_fixture(), "library_version", "0.1") }) do
      local path = files.write("tuning.json", other)
      layer():save_tuning(path):save_tuning(path)
      assert.equal(2, count_entries(path))
      assert.matches(other:match("^.*\n    }"), files.read(path), 1, true)
      assert(layer():load_tuning(path))
    end
  end)

  it("is ignored with a notice where it has nothing for the plan", function()
    local text = local_fixture()
    assert_ignored("no tuning has been saved", files.scratch("missing/tuning.json"))
    assert_ignored("no tuning has been saved", files.write("empty.json", ""))
    assert_ignored("no entry", files.write("size.json", (text:gsub('"k": 32', '"k": 33'))))
    assert_ignored("Example Card, since this device is " .. tycho.device().name, FIXTURE)
    assert_ignored(" 0.1, since this is", files.write("old.json", with_field(text, "library_version", "0.1")))
    assert_ignored("'kernel 999'", files.write("odd.json", with_field(text, "algorithm", "kernel 999")))
  end)

  it("tells stderr of stale tuning, unless asked not to", function()
    local old = files.write("old.json", with_field(local_fixture(), "library_version", "0.1"))
    local output = child.output(([[
      local plan = require("tycho").GemmPlan({
        m = 24, n = 40, k = 32, dtype = "float16", trans_b = true, bias = true, activation = "relu" })
      for _, path in ipairs({ %q, %q, %q }) do
        plan:load_tuning(path)
        plan:load_tuning(path, { quiet = true })
      end]]):format(FIXTURE, old, files.scratch("missing.json")))
    assert.matches("^tycho: notice: [^\n]*Example Card[^\n]*\ntycho: notice: [^\n]* 0%.1,[^\n]*\n$", output)
  end)

  it("is an error that names the cause when damaged or foreign, and stays whole", function()
    local plan, text = layer(), files.read(FIXTURE)
    local cases = {
      { "is not valid JSON", text:sub(1, 200) },
      { "is not valid JSON", "\0\1\2" },
      { "must be a JSON object", "[]" },
      { "not a tuning file", '{"model_type": "llama"}' },
      { "format version 2", (text:gsub('"version": 1', '"version": 2')) },
      { '"version" must be', (text:gsub('"version": 1', '"version": "1"')) },
      { '"entries" must be', (text:gsub('"entries"', '"plans"')) },
      { "entry 0 is damaged", (text:gsub('"algorithm"', '"kernel"')) },
      { "entry 0 is damaged", (text:gsub('"Example Card"', "7")) },
      { "entry 0 is damaged", (text:gsub('"problem": %b{}', '"problem": 7')) },
      { "entry 0 is damaged", (text:gsub('"m": 24', '"m": null')) },
      { "entry 1 is damaged", (text:gsub("\n  %]", ", null]")) },
    }
    for _, case in ipairs(cases) do
      local path = files.write("bad.json", case[2])
      for _, method in ipairs({ plan.load_tuning, plan.save_tuning }) do
        expect.refused("io", case[1], method, plan, path)
        expect.refused("io", path, method, plan, path)
      end
      assert.equal(case[2], files.read(path))
    end
    assert.is_false(plan:info().tuned)
  end)

  it("refuses a bad path", function()
    local plan = layer()
    expect.refused("io", "it is a directory", plan.load_tuning, plan, files.scratch(""))
    expect.refused("io", "missing/tuning.json", plan.save_tuning, plan, files.scratch("missing/tuning.json"))
    expect.refused("argument", "the path must be a string", plan.save_tuning, plan)
    expect.refused("argument", "quiet must be true or false", plan.load_tuning, plan, FIXTURE, { quiet = 1 })
  end)
end)

-- docs/reference/lua.md against the live API: its names, their options, and the fields of results.
local kernels = require("spec.extend.kernels")
local manual = require("spec.docs.manual")
local owners = require("spec.docs.owners")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local PAGE = "docs/reference/lua.md"

-- A list of `{ name, signature, meaning, is_operation }`.
local function entries()
  local list = {}
  for _, row in ipairs(manual.rows(PAGE)) do
    for signature in manual.spans(row.title == "name" and row[1] or "") do
      list[#list + 1] = {
        name = signature:match("^[^(]*"):gsub(":", "."),
        signature = signature,
        meaning = row[2],
        is_operation = row.heading == "Operations",
        is_method = row.heading == "Shapes and subscripts" and signature:find("%(x%f[,)]") ~= nil,
      }
    end
  end
  return list
end

local function listed()
  local names = {}
  for _, entry in ipairs(entries()) do
    names[entry.name] = true
    if entry.is_operation or entry.is_method then
      names[entry.name:gsub("^tycho", "array")] = true
    end
  end
  for _, operation in ipairs(require("scripts.lib.operations")) do
    names["tycho." .. operation.name], names["array." .. operation.name] = true, operation.is_method or nil
  end
  return names
end

-- The words of the files that the cell links to.
local function words_behind(cell)
  local text = ""
  for link in cell:gmatch("%]%((.-)%)") do
    text = text .. shell.read((manual.follow(PAGE, link)))
  end
  return manual.set_of(text)
end

-- Runs the signature as Lua, with an unknown option in place of its own. Returns the set that the error offers.
local function offered_options(signature, samples)
  local arguments = {
    axis = 0, bytes = 2 ^ 40, device = "cpu", dtype = "float32", fn = print, folder_or_name = "spec", ids = { 1 },
    inputs = 1, k = 1, n = 1, parts = { { "a", 1 } }, name = "a", outputs = 1, path = "absent.npy",
    messages = { { role = "user" } },
    positions = { 0 }, prompt = { 1 }, ptr = 0, reference = samples.model, shape = { 2, 2 }, text = "", value = 1,
    values = { 1 },
  }
  local code = signature:gsub("%b{}", "{ unknown = 1 }"):gsub("%b[], ", ""):gsub(", %b[]", "")
  code = code:gsub("%.%.%., ", ""):gsub(", %.%.%.", "")
  local _, message = pcall(setfenv(assert(loadstring(code)), setmetatable({}, {
    __index = function(_, name)
      return samples[name] or arguments[name] or samples.array
    end,
  })))
  return manual.set_of(tostring(message):match("unknown option 'unknown'; the options are (.*)") or tostring(message))
end

-- One of each, by the titles of the page's rows.
local function results(samples)
  local x, plan, stream = samples.array, samples.plan, samples.stream
  local profile = tycho.profile(function()
    tycho.range("outer", tycho.range, "inner", function()
      x:fill(1)
      stream:wait(tycho.current_stream())
      x:sum({ stream = stream })
      stream:synchronize()
    end)
  end)
  tycho.memory.set_tracking(true)
  local tracked = tycho.zeros(1)
  tycho.memory.set_tracking(false)
  local report, divergence = tycho.memory.report(), samples.model:compare(samples.model, { 1 })
  local timing = tycho.bench(function() x:fill(1) end, { warmup = 2, calls = 1, samples = 1 })
  return {
    info = tycho.info(),
    ["info: a device"] = tycho.info().devices[1],
    stats = tycho.memory.stats(),
    report = report,
    ["report: a group"] = report.groups[1],
    ["report: a source"] = report.sources[1],
    ["a plan's info"] = plan:info(),
    ["an algorithm"] = plan:algorithms()[1],
    ["list_arrays: an entry"] = tycho.list_arrays("examples/digits/mlp.safetensors")[1],
    compare = tracked:compare(tracked),
    bench = timing,
    ["bench: a time"] = timing.wall_ms,
    ["profile: an operation"] = profile.operations[1],
    ["profile: a wait"] = profile.waits[1],
    ["profile: a block"] = profile.blocks[1],
    ["profile: a range"] = profile.ranges[2],
    ["profile: a stream"] = profile.streams[1],
    ["a model's compare"] = divergence,
    ["a model's compare: a point"] = divergence.points[1],
    ["a scheduler's stats"] = samples.scheduler:stats(),
    ["a network"] = samples.model.network,
  }
end

describe("the Lua reference", function()
  it("has every public name", function()
    assert.same({}, manual.lacking(owners.names(), listed()))
  end)

  it("has nothing else", function()
    assert.same({}, manual.lacking(listed(), owners.names()))
  end)

  it("gives each call the options that it takes", function()
    local samples, given, taken = owners.samples(), {}, {}
    samples.kernel = kernels.can_compile and kernels.make("__global__ void f() {}", "void()") or nil
    for _, entry in ipairs(entries()) do
      local signature, options = entry.signature, entry.signature:match("%b{}")
      if entry.is_operation then
        signature = options and signature or signature:gsub("%)$", ", {})")
        options = (options or "") .. " out stream"
      end
      if options and (samples.kernel or entry.name ~= "kernel.launch") then
        given[entry.name], taken[entry.name] = manual.set_of(options), offered_options(signature, samples)
      end
    end
    for name in pairs(given) do
      assert.same(taken[name], given[name], name)
    end
    assert.is_table(given["tycho.matmul"])
  end)

  it("gives each result its fields", function()
    local unlisted = results(owners.samples())
    for _, row in ipairs(manual.rows(PAGE)) do
      if row.title == "result" then
        local title = row[1]:match("%[(.-)%]")
        local result, fields = assert(unlisted[title], title), manual.set_of(row[2])
        local present, required = {}, manual.set_of((row[2]:gsub("%b[]", "")))
        for field in pairs(result) do
          present[field] = true
        end
        assert.same({}, manual.lacking(present, fields), title .. " also has these")
        assert.same({}, manual.lacking(required, present), title .. " lacks these")
        assert.same({}, manual.lacking(fields, words_behind(row[1])), title .. ": its page lacks these")
        unlisted[title] = nil
      end
    end
    assert.same({}, manual.lacking(unlisted, {}))
  end)

  it("links each name to a page that has it and its options", function()
    local unexplained = {}
    for _, entry in ipairs(entries()) do
      local words = manual.set_of(entry.name:match("[%w_]+$") .. (entry.signature:match("%b{}") or ""))
      for _, word in ipairs(manual.lacking(words, words_behind(entry.meaning))) do
        unexplained[#unexplained + 1] = ("%s: its page lacks '%s'"):format(entry.name, word)
      end
    end
    assert.same({}, unexplained)
  end)
end)

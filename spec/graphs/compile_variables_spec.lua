-- A compiled function follows the Lua variables that its code reads.
local refused = require("spec.support.expect").refused
local tycho = require("tycho")

-- The source gives a function of an array, and a function that changes what that reads. Two copies of it run side by
-- side, one of them compiled. Returns how often that one was recorded.
local function compare_here(source)
  local function instance()
    local environment = setmetatable({ tycho = tycho }, { __index = _G })
    return setfenv(assert(loadstring(source)), environment)()
  end
  local plain, change_plain = instance()
  local fn, change = instance()
  local recordings = 0
  local compiled = tycho.compile(function(x)
    recordings = recordings + 1
    return fn(x)
  end)
  local x = tycho.array({ 1, 2 })
  for round = 1, 3 do
    for _ = 1, 2 do
      assert.same({ round, plain(x):bytes() }, { round, compiled(x):bytes() })
    end
    if change then
      change_plain(round)
      change(round)
    end
  end
  return recordings
end

-- No device has a part in this, and a GPU would compile a kernel for each case.
local function compare(source)
  return tycho.device("cpu"):use(compare_here, source)
end

describe("a compiled function is recorded again after a change to", function()
  for name, parts in pairs({
    ["a number"] = { "local k = 5", "x * k", "k = i" },
    ["the sign of zero, or NaN"] = { "local k = 0 / 0", "x * k", "k = 1 / (i == 1 and math.huge or -math.huge)" },
    ["a global"] = { "k = 5", "x * k", "k = i" },
    ["a global that was nil"] = { "", "x * (k or 5)", "k = i" },
    ["a field"] = { "local t = { a = { k = 5 } }", "x * t.a.k", "t.a.k = i" },
    ["a field that was nil"] = { "local t = { k = 5 }", "x * t.k + (t.b or 0)", "t.b = tycho.full(2, i)" },
    ["a field named by a variable"] = { "local t, n = { a = 5, b = 5 }, 'b'", "x * t.a * t[n]", "t.b = i" },
    ["a field named in a list"] = { "local t = { a = 5, b = 5 }", "x * t.a * t[({ 'b' })[1]]", "t.b = i" },
    ["a field with a built name"] = { "local t = { a = 5, k2 = 5 }", "x * t.a * t['k' .. x.size]", "t.k2 = i" },
    ["a field with a formatted name"] = { "local t = { a = 5, k2 = 5 }", "x * t.a * t[('k%d'):format(2)]", "t.k2 = i" },
    ["a field that `pairs` finds"] = { "local t = { k = 5 }", "x * select(2, pairs(t)(t))", "t.k = i" },
    ["a table of options"] = { "local o = { keepdims = true }", "x:sum(o) + x", "o.axis = i == 1 and 0 or nil" },
    ["a table that it copies"] = { "local t = { 5, 5 }", "x + tycho.array(t)", "t[2] = i" },
    ["the length of a list"] = { "local t = {}", "x * #t", "t[i] = true" },
    ["a function"] = { "local g = tycho.exp", "g(x)", "g = i == 1 and tycho.neg or tycho.sin" },
    ["the upvalue of a callee"] = { "local k = 5 local function g(x) return x * k end", "g(x)", "k = i" },
    ["a compiled callee"] = { "local k = 5 local g = tycho.compile(function(x) return x * k end)", "g(x)", "k = i" },
    ["an upvalue in an inner function"] = { "local k = 5", "(function() return x * k end)()", "k = i" },
    ["the shape of an array that it does not read"] = { "local w = tycho.zeros(9)", "x * w.size", "w:resize(i)" },
    ["a metatable"] = { "local t = {}", "x * (t.k or 5)", "setmetatable(t, { __index = { k = i } })" },
    ["an inherited array"] = {
      "local base = { w = tycho.zeros(2) } local t = setmetatable({}, { __index = base })",
      "x + t.w",
      "base.w = tycho.full(2, i)",
    },
    ["what a method reads"] = {
      "local w = tycho.zeros(2) local t = setmetatable({ k = 5 }, { __call = function(s, x) return x * s.k + w end })",
      "t(x)",
      "if i == 1 then t.k = 1 else w = tycho.ones(2) end",
    },
  }) do
    it(name, function()
      assert.equal(3, compare(("%s return function(x) return %s end, function(i) %s end"):format(unpack(parts))))
    end)
  end

  it("a module that it requires", function()
    local settings, x = { k = 2 }, tycho.ones(1)
    package.loaded.compiled_settings = settings
    finally(function()
      package.loaded.compiled_settings = nil
    end)
    local f = tycho.compile(function(a) return a * require("compiled_settings").k end)
    assert.equal(2, f(x):item())
    settings.k = 3
    assert.equal(3, f(x):item())
  end)

  it("what a function or a metatable among its arguments reads", function()
    local k, x = 2, tycho.ones(1)
    local function scale(a) return a * k end
    local object = setmetatable({}, { __call = function(_, a) return a * k end })
    local f = tycho.compile(function(g, a) return g(a) end)
    assert.same({ 2, 2 }, { f(scale, x):item(), f(object, x):item() })
    k = 3
    assert.same({ 3, 3 }, { f(scale, x):item(), f(object, x):item() })
  end)
end)

describe("a compiled function is recorded once, whatever happens to", function()
  for name, source in pairs({
    ["other fields"] = "local t = { k = 5, n = 0 } return function(x) return x * t.k end, function(i) t.n = i end",
    ["other globals"] = "k = 5 return function(x) return x * math.sqrt(k) end, function(i) n = i end",
    ["its counters"] = "local t = { n = 0 } m = 0 return function(x) t.n = t.n + 1 m = m + 1 return -x end",
    ["a seed that it names"] = "return function(x) return x + tycho.randn(2, { seed = 1 }) end",
  }) do
    it(name, function()
      assert.equal(1, compare(source))
    end)
  end
end)

describe("a compiled function is recorded at every call", function()
  for name, source in pairs({
    ["if it uses its count"] = "local n = 0 return function(x) n = n + 1 return x * n end",
    ["if it uses a copy of its count"] = "local n = 0 return function(x) local m = n + 1 n = m return x * m end",
    ["if it reads an FFI array"] = [[
      local k = require("ffi").new("float[1]")
      return function(x) return x * k[0] end, function(i) k[0] = i end]],
    ["if it resumes a coroutine"] = [[
      local count = coroutine.wrap(function() for i = 1, 9 do coroutine.yield(i) end end)
      return function(x) return x * count() end]],
    ["if it runs finalizers"] = "return function(x) collectgarbage('step') return -x end",
    ["if a method uses its count"] = [[
      local object = { n = 0 }
      function object:step(x) local n = self.n + 1 self.n = n return x * n end
      return function(x) return object:step(x) end]],
  }) do
    it(name, function()
      assert.equal(6, compare(source))
    end)
  end

  it("if it changes a table that it is given", function()
    local f = tycho.compile(function(state) state.n = state.n + 1 end)
    for _ = 1, 2 do
      local state = { n = 0 }
      f(state)
      assert.equal(1, state.n)
    end
  end)

  it("if it draws random values without a seed, also within another", function()
    local logits, random = tycho.zeros({ 16, 256 }), math.random
    for _, draw in ipairs({
      function() return tycho.rand(16) end,
      function() return tycho.randint(0, 256, 16) end,
      function() return logits:sample() end,
      function() return tycho.randn(16, { seed = math.random(2 ^ 30) }) end,
      function() return tycho.full(1, random(), "float64") end,
      tycho.compile(function() return tycho.randn(16) end),
    }) do
      local f = tycho.compile(function() return draw() * 2 end)
      assert.not_equal(f():bytes(), f():bytes())
    end
  end)
end)

it("a compiled function does not repeat the work of a finalizer", function()
  local total, x = tycho.zeros(1), tycho.ones(1)
  local f = tycho.compile(function(a)
    local bytes = 0
    for i = 1, 2 ^ 8 do
      bytes = bytes + #("x"):rep(2 ^ 16 + i)
    end
    return a + bytes
  end)
  collectgarbage()
  coroutine.wrap(function() -- whose stack goes with it
    getmetatable(newproxy(true)).__gc = function() total:add(1, { out = total }) end
  end)()
  f(x)
  f(x)
  assert.is_true(collectgarbage("isrunning"))
  collectgarbage()
  assert.equal(1, total:item())
end)

it("a model's forward pass is recorded once", function()
  local model, recordings = require("tycho.models").load("spec/models/fixtures/llama3", { device = "cpu" }), 0
  local f = tycho.compile(function()
    recordings = recordings + 1
    return model:forward({ 1, 2, 3 })
  end)
  local expected = model:forward({ 1, 2, 3 }):bytes()
  assert.same({ expected, expected, 1 }, { f():bytes(), f():bytes(), recordings })
  f:free()
  model:free()
end)

it("compile refuses to check huge tables at each call", function()
  local list = {}
  for i = 1, 70000 do
    list[i] = i
  end
  refused("unsupported", "pass what it needs as arguments", tycho.compile(function()
    return tycho.full(1, list[7])
  end))
end)

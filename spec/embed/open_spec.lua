local host = require("tycho_host")
local shell = require("spec.support.shell")

local NO_FILES = "local host = ... package.path, package.cpath = '', '' "

-- Reaches every Lua file that a restricted state has, and their error paths.
local WORK = [[
  local x, stream = tycho.full(2, 3LL, "int64"), tycho.Stream()
  local graph = tycho.capture(function() x:add(x, { out = x }) end)
  local y = tycho.scope(stream.use, stream, function() return { graph() and x:clone() } end)[1]
  stream:await()
  local a = tycho.full({ 1, 1 }, 2)
  local bound, square = tycho.GemmPlan({ m = 1, n = 1, k = 1 }):bind(a, a, {})
  tycho.with(bound, function() bound() end)
  local _, not_callable = try(tycho.scope, 5)
  local _, raised = try(tycho.capture, function() tycho.scope(tycho.zeros, -1) end)
  return y:sum():item() .. " " .. square:item() .. " " .. not_callable:match("fn .*") .. " " .. raised:match("argument")
]]
local WORKED = "12 4 fn must be a function, got 5 argument"

describe("tycho_lua_open", function()
  it("pushes the module that `require` then finds, with no file in reach", function()
    assert.equal(WORKED, host.run("all", NO_FILES .. [[
      local tycho, extra = host.open()
      assert(extra == nil and require("tycho") == tycho and host.open() == tycho and _G.tycho == nil)
      assert(tycho.array({ 7 }):host():data()[0] == 7)
      assert(tycho.zeros(1):copy_from(require("ffi").new("float[1]", 5)):item() == 5)
      local try = pcall
    ]] .. WORK))
  end)

  it("has every file of lua/tycho but the annotations, and the C modules", function()
    local files = shell.output("cd lua && find tycho -name '*.lua' ! -path '*/meta/*'")
    local expected = { ["tycho.core"] = true, ["tycho.hub.native"] = true, ["tycho.tokenizer"] = true }
    for path in files:gmatch("[^\n]+") do
      expected[path:gsub("%.lua$", ""):gsub("/init$", ""):gsub("/", ".")] = true
    end
    local found = {}
    for name in host.run("all", NO_FILES .. [[
      host.open()
      local names = {}
      for name in pairs(package.preload) do names[#names + 1] = name end
      return table.concat(names, " ")
    ]]):gmatch("tycho%S*") do
      found[name] = true
    end
    assert.same(expected, found)
  end)

  it("finds the tokenizer and the hub's C module with no path, even once `require` is gone", function()
    for _, change in ipairs({ "", "require, package = nil" }) do
      assert.equal("a test", host.run("all", NO_FILES .. [[
        host.open()
        local models, base = require("tycho.models"), require("tycho.hub.base")
      ]] .. change .. [[
        assert(base.native().origin("http://a"))
        local tokenizer = models.load("spec/models/fixtures/gpt2").tokenizer
        return tokenizer:decode(tokenizer:encode("a test"))
      ]]))
    end
  end)

  it("keeps a C module that the host has preloaded", function()
    assert.equal("mine", host.run("all", NO_FILES .. [[
      package.preload["tycho.tokenizer"] = function() return "mine" end
      host.open()
      return require("tycho.tokenizer")
    ]]))
  end)

  it("gives a restricted state no way to the C modules", function()
    host.run("all", [[
      local host, cpath = ..., package.cpath
      package.cpath = ""
      host.open(true)
      host.open()
      for _, name in ipairs({ "tycho.tokenizer", "tycho.hub.native" }) do
        assert(not pcall(require, name) and not pcall(package.preload.tycho, name))
      end
      package.cpath = cpath
      local loaded, message = pcall(require, "tycho.hub.native")
      assert(not loaded and message:find("a restricted state"), message)
    ]])
  end)

  it("lets a script load the module again", function()
    assert.equal("3", host.run("all", NO_FILES .. [[
      local first = host.open()
      for name in pairs(package.loaded) do
        if name:find("^tycho") then package.loaded[name] = nil end
      end
      local second = require("tycho")
      assert(second ~= first)
      return second.clone(first.full(1, 3)):item()
    ]]))
  end)

  it("gives the module that the state has loaded from files", function()
    host.run("all", "assert(require('tycho') == (...).open())")
  end)

  it("blames the script's line, also for an error inside Tycho's Lua files", function()
    for _, call in ipairs({ "tycho.zeros(-1)", "tycho.DeviceArray(-1)", "tycho.scope(5)", "tycho.zeros(1)[1]" }) do
      local _, message = pcall(host.run, "all", NO_FILES .. "local tycho = host.open()\n\nlocal _ = " .. call)
      assert.matches("^guest%.lua:3: tycho: argument: ", message)
    end
  end)

  for _, restricted in ipairs({ false, true }) do
    it(("needs only the base and string libraries, and no global later (restricted: %s)"):format(restricted), function()
      assert.equal(WORKED, host.run("base string", ([[
        local tycho, try, globals = assert((...).open(%s)), pcall, _G
        for name in pairs(globals) do globals[name] = nil end
      ]]):format(restricted) .. WORK))
    end)
  end

  it("starts no trace, whose compiler may not survive a lack of memory", function()
    assert.equal("0", host.run("all", [[
      local events = 0
      jit.attach(function() events = events + 1 end, "trace")
      assert((...).open(true))
      return events
    ]]))
  end)

  it("says which libraries it needs", function()
    for _, libraries in ipairs({ "", "base", "string" }) do
      local answer = host.run(libraries, "local _, kind, message = (...).open() return kind .. ': ' .. message")
      assert.equal("argument: the state needs the base and string libraries", answer)
    end
  end)

  it("returns the error of a state that lacks a function, and works once that is back", function()
    host.run("all", [[
      local host, saved = ..., setmetatable
      setmetatable = nil
      local module, kind, message = host.open()
      assert(module == nil and kind == "argument" and message:find("setmetatable"), message)
      setmetatable = saved
      assert(host.open().DeviceArray(2).nbytes == 8)
    ]])
  end)
end)

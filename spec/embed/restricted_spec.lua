local host = require("tycho_host")

-- All that a restricted script can reach. Add a name only if it gives no pointer, file, kernel or foreign call.
local OPERATIONS, FUNCTIONS = [[
  at broadcast_to compare diagonal expand_dims flatten flip linear permute repeat_interleave reshape set split squeeze
  diff moveaxis to transpose unstack
]], [[
  broadcast_arrays dtype_info einsum eye full_like linspace meshgrid ones ones_like rand randint result_type
  zeros_like quantize QuantizedArray
]]

-- An operation of the table makes that choice in its row.
for _, operation in ipairs(require("scripts.lib.operations")) do
  if operation.any_script and operation.is_method then
    OPERATIONS = OPERATIONS .. operation.name .. " "
  elseif operation.any_script then
    FUNCTIONS = FUNCTIONS .. operation.name .. " "
  end
end

local ARRAY = OPERATIONS .. [[
  allocated_nbytes bytes copy_from copy_to device dim dtype free host item keep nbytes ndim resize select
  shape size slice strides T table view
]]
local ALLOWED = {
  tycho = OPERATIONS .. FUNCTIONS .. [[
    DeviceArray Event GemmPlan HostArray Index Stream arange array bench capture compile current_stream device devices
    full info matmul memory profile randn range scope version with zeros
  ]],
  memory = "report set_auto_collect set_tracking stats trim",
  core = [[
    DeviceArray api can_yield capture check_callable check_open check_uncaptured context expected leave_scope
    list_positions methods parse_json raw random_seed read_count write_count set_readable
    collect_results compiled_function free_program is_array is_reached is_scalar program_accepts program_info
    program_is_reusable record_program run_program search_reach
    raise restricted setup clock_ms start_timer stop_timer survey begin_range census end_range record to_json
  ]],
  DeviceArray = ARRAY .. "matmul",
  HostArray = ARRAY,
  CompiledFunction = "free info",
  Device = "index kind name synchronize use",
  Event = "await device elapsed_ms free query record synchronize",
  GemmPlan = "algorithms autotune bind device free info run set_algorithm",
  Graph = "device free info launch",
  Index = "device free length",
  QuantizedArray = [[
    clone dequantize device dim dtype format free gather keep layout nbytes ndim reshape rows select shape size slice
    take to unpack with with_rows
  ]],
  Stream = "await batch_invariant device free inserted_waits name query synchronize use wait",
}

-- Returns a line for each table of functions and each type, with the names in it.
local SURVEY = [[
  local tycho, core, lines = require("tycho"), require("tycho.core"), {}
  local function list(title, ...)
    local names = {}
    for _, members in ipairs({ ... }) do
      for name in pairs(members) do names[#names + 1] = name end
    end
    lines[#lines + 1] = title .. " " .. table.concat(names, " ")
  end
  list("tycho", tycho, core.api)
  list("memory", tycho.memory)
  list("core", core)
  for _, value in pairs(debug.getregistry()) do
    if type(value) == "table" and rawget(value, "__newindex") then
      local members = {}
      for i = 1, 3 do
        local name, upvalue = debug.getupvalue(value.__index, i)
        members[name] = upvalue
      end
      list(value.__metatable, members.methods, members.properties)
    end
  end
  return table.concat(lines, "\n")
]]

local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

-- What differs from the list, after the script has run.
local function surprises(script)
  local found, result = {}, {}
  for title, names in host.run("all", "local host = ... " .. script .. "\n" .. SURVEY):gmatch("(%S+) ([^\n]*)") do
    found[title] = set_of(names)
    for name in pairs(found[title]) do
      result[title .. "." .. name] = not set_of(ALLOWED[title] or "")[name] and "is not allowed" or nil
    end
  end
  for title, names in pairs(ALLOWED) do
    for name in pairs(set_of(names)) do
      if not (found[title] or {})[name] then
        result[title .. "." .. name] = "is missing"
      end
    end
  end
  return result
end

local function failure_of(code)
  local ok, message = pcall(host.run, "all", "local tycho = (...).open(true) " .. code)
  assert.is_false(ok)
  return message
end

describe("a restricted state", function()
  local FORGET = [[
    for _, modules in ipairs({ package.loaded, %s }) do
      for name in pairs(modules) do
        if name:find("^tycho") then modules[name] = nil end
      end
    end
  ]]

  it("has exactly the allowed names, which an ordinary one exceeds", function()
    assert.same({}, surprises("host.open(true)"))
    assert.equal("is not allowed", surprises("host.open()")["DeviceArray.ptr"])
  end)

  it("stays so when the module is required again", function()
    assert.same({}, surprises("host.open(true)" .. FORGET:format("")))
  end)

  it("stays so when the module is loaded from its files", function()
    assert.same({}, surprises("host.open(true)" .. FORGET:format("package.preload")))
  end)

  it("stays so when it is opened again without the option", function()
    assert.same({}, surprises("host.open(true)" .. FORGET:format("") .. "assert(host.open(false))"))
  end)

  it("gets nothing from the Lua files that it was not given", function()
    host.run("all", [[
      local host = ...
      host.open(true)
      require("tycho.core").restricted = false
      package.loaded.tycho = nil
      local tycho = require("tycho")
      local wrapper, pinned = tycho.wrapper(), tycho.HostArray(1)
      assert(not pcall(pinned.data, pinned))
      assert(not pcall(wrapper.malloc, wrapper, 4))
      assert(not pcall(wrapper.memcpy, wrapper, 8, 8, 0, 4))
      assert(not pcall(pinned.copy_from, pinned, require("ffi").new("float[1]")))
    ]])
  end)

  it("cannot be made of one that is open without restrictions", function()
    local answer = host.run("all", "require('tycho') return table.concat({ select(2, (...).open(true)) }, ': ')")
    assert.equal("argument: Tycho is already open in this state without restrictions", answer)
  end)

  it("borrows no stream", function()
    assert.matches("unknown option 'ptr'; the options are priority, batch_invariant, name, device, stream$",
      failure_of("tycho.Stream({ ptr = 0 })"))
  end)

  it("profiles, but saves no profile", function()
    assert.matches("unsupported: save: this Lua state may not write files$",
      failure_of("tycho.profile(function() tycho.zeros(1) end):save('never.svg')"))
  end)

  it("takes no FFI array", function()
    assert.matches("^guest%.lua:1: tycho: unsupported: copy_to: the buffer is an FFI value",
      failure_of("tycho.zeros(1):copy_to(require('ffi').new('float[1]'))"))
  end)

  it("is not given the FFI, nor a way to the libraries that the host takes away", function()
    host.run("all", [[
      local tycho = (...).open(true)
      assert(package.loaded.ffi == nil)
      assert(getfenv(tycho.scope) == _G and getfenv(tycho.zeros) == _G)
    ]])
  end)

  it("leaves other states alone, and takes the host's objects", function()
    assert.equal("4", host.run("all", "local host = ... host.open(true) return host.new_bytes(4):fill(1):sum():item()"))
    assert.equal("number", host.run("all", "return type((...).open().zeros(1).ptr)"))
  end)
end)

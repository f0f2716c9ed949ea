-- Legal Lua that no call expects: what the sweeps cannot make by changing one argument.
local ffi = require("ffi")
local models = require("tycho.models")
local refused = require("spec.support.expect").refused
local trial = require("spec.misuse.trial")
local tycho = require("tycho")

local function load_model()
  return models.load("spec/models/fixtures/llama", { quiet = true })
end

local function works_or_is_refused(fn, ...)
  local ok, problem = pcall(fn, ...)
  assert(ok or trial.kind_of(problem), problem)
  trial.settle()
end

-- Each calls `fn` in the middle of its work, and is given the objects that it works with.
local CALLERS = {
  ["device:use"] = function(fn)
    tycho.device():use(fn)
  end,
  ["stream:use"] = function(fn, objects)
    objects.stream:use(function()
      fn()
      objects.x:exp()
    end)
  end,
  scope = function(fn, objects)
    tycho.scope(function()
      local y = objects.x:exp()
      fn()
      return y
    end)
  end,
  with = function(fn, objects)
    tycho.with(objects.x, fn)
  end,
  range = function(fn)
    tycho.range("range", fn)
  end,
  capture = function(fn, objects)
    tycho.capture(function()
      objects.x:fill(1, { stream = objects.stream })
      fn()
    end):launch()
  end,
  profile = function(fn, objects)
    tycho.profile(function()
      objects.x:fill(1, { stream = objects.stream })
      fn()
    end):trace()
  end,
  bench = function(fn, objects)
    tycho.bench(fn, { stream = objects.stream, warmup = 2, calls = 1, samples = 1 })
  end,
  ["a hook"] = function(fn, objects)
    local options = { cache = objects.cache, stream = objects.stream, hooks = { ["layers.0*"] = fn } }
    objects.model:forward(objects.ids, options)
  end,
  on_token = function(fn, objects)
    local options = { cache = objects.cache, stream = objects.stream, max_tokens = 3, on_token = fn }
    objects.model:generate(objects.ids, options)
  end,
  rename = function(fn, objects)
    objects.model:compare(objects.model, objects.ids, { stream = objects.stream, points = "embeddings", rename = fn })
  end,
}

local function new_objects()
  local model = load_model()
  return { x = tycho.zeros(4), stream = tycho.Stream(), model = model, cache = model:new_cache(), ids = { 1, 2, 3 } }
end

local function check_all_is_left(stream)
  assert.equal(stream, tycho.current_stream())
  local kept = tycho.full(1, 3)
  assert.equal(1, #tycho.profile(function()
    tycho.capture(tycho.add, kept, 1, { out = kept }):launch()
  end).operations)
  assert.equal(4, kept:item())
end

for name, caller in pairs(CALLERS) do
  describe("the callback of " .. name, function()
    local stream

    before_each(function()
      stream = tycho.current_stream()
    end)

    after_each(function()
      check_all_is_left(stream)
    end)

    it("may free each object that the call works with", function()
      for _, victim in ipairs({ "x", "stream", "model", "cache", "tokenizer" }) do
        local objects = new_objects()
        works_or_is_refused(caller, function()
          (objects[victim] or objects.model.tokenizer):free()
        end, objects)
      end
    end)

    it("may resize the arrays, and change the tables", function()
      for _, change in ipairs({
        function(objects)
          objects.x:resize(4096)
          objects.cache.keys:resize(1)
        end,
        function(objects)
          for _, weight in pairs(objects.model.weights) do
            pcall(weight.resize, weight, 1)
          end
        end,
        function(objects)
          objects.ids[1], objects.ids[2], objects.ids[3] = nil, io.stdout, 2 ^ 53
        end,
      }) do
        local objects = new_objects()
        works_or_is_refused(caller, function()
          change(objects)
        end, objects)
      end
    end)

    it("may yield, and its coroutine may be dropped at any of them", function()
      for resumes = 1, 3 do
        local thread = coroutine.create(caller)
        local ok, problem = coroutine.resume(thread, function()
          coroutine.yield()
        end, new_objects())
        for _ = 2, resumes do
          check_all_is_left(stream)
          if coroutine.status(thread) == "suspended" then
            ok, problem = coroutine.resume(thread)
          end
        end
        assert(ok or trial.kind_of(problem), problem)
      end
    end)

    it("may raise any value, which comes out as it is", function()
      for _, value in ipairs({ false, io.stdout, setmetatable({}, { __tostring = error }), 1LL, "%s\0" }) do
        local ok, problem = pcall(caller, function()
          error(value, 0)
        end, new_objects())
        assert.is_false(ok)
        assert.is_true(rawequal(value, problem))
      end
    end)

    it("may overflow the stack", function()
      local function recurse()
        return 1 + recurse()
      end
      local _, problem = pcall(caller, recurse, new_objects())
      assert.matches("stack overflow", problem)
    end)

    it("may make each of the other calls", function()
      for _, inner in pairs(CALLERS) do
        local objects, entered = new_objects(), false
        works_or_is_refused(caller, function()
          if not entered then
            entered = true
            inner(function() end, objects)
          end
        end, objects)
      end
    end)
  end)
end

describe("an FFI value with a `__tostring`", function()
  local on_print
  local Struct = ffi.metatype("struct { char only; }", {
    __tostring = function()
      return on_print()
    end,
  })

  it("does not pass for the integer that it prints as", function()
    on_print = function()
      return "5LL"
    end
    refused("argument", "must be a number", tycho.full, 1, Struct())
    refused("argument", "must be a number", tycho.array, { Struct() })
  end)

  it("is still a pointer, if it is one", function()
    on_print = function()
      return "Struct()"
    end
    local value = Struct()
    local memset = tycho.foreign({ name = "memset", signature = "void(void*, int, size_t)" })
    memset(ffi.cast(ffi.typeof("$ (*)", Struct), value), 7, 1)
    assert.equal(7, value.only)
  end)

  it("may free the other arguments from there", function()
    local x, value = tycho.HostArray(4, "uint8"), Struct()
    on_print = function()
      x:free()
    end
    local memcpy = tycho.foreign({ name = "memcpy", signature = "void(void*, const void*, size_t)" })
    refused("argument", "freed HostArray", memcpy, x, ffi.cast(ffi.typeof("$ (*)", Struct), value), 1)
  end)
end)

describe("a scope", function()
  it("finds an array at the end of a very long chain of tables that leads back to its start", function()
    local last = {}
    local first = tycho.scope(function()
      local link = last
      for _ = 1, 100000 do
        link = { link }
      end
      last.first, last.array = link, tycho.full(1, 5)
      return link
    end)
    assert.equal(first, last.first)
    assert.equal(5, last.array:item())
  end)

  it("and `use` are left in order when they are nested until the stack overflows", function()
    local stream, current = tycho.Stream(), tycho.current_stream()
    local function nest()
      tycho.DeviceArray(0)
      stream:use(tycho.scope, nest)
    end
    assert.matches("stack overflow", select(2, pcall(nest)))
    check_all_is_left(current)
  end)
end)

-- The public Lua API as it is at run time, by the variables that docs/reference/lua.md uses.
local checks = require("tycho.checks")
local hub = require("tycho.hub")
local manual = require("spec.docs.manual")
local models = require("tycho.models")
local tycho = require("tycho")

local owners = {}

-- The variable for each type of handle. A new type needs one.
local HANDLES = {
  CompiledFunction = "compiled",
  Decoder = "decoder",
  Device = "device",
  DeviceArray = "array",
  Event = "event",
  Foreign = "f",
  ForeignState = "state",
  GemmPlan = "plan",
  Graph = "graph",
  HostArray = "host_array",
  Index = "index",
  Kernel = "kernel",
  QuantizedArray = "quantized",
  Stream = "stream",
  Tokenizer = "tokenizer",
}

-- Lua cannot hide a member of a class. Any that is not named here must be in the reference.
local INTERNAL = {
  cache = "arrays become check_fits check_rows claim commit copy known_ids layout new reorder_in_place rule"
    .. " position_bytes",
  checkpoint = [[
    above_zero dtype dtype_rule eos fail finish folder generation_config has_file head_size open rule setting tensors
    defaults given origins scope source take tokenizer whole_config folder_rule logged
    conversion files tied transposed
  ]],
  loading = "finish holder start worker",
  model = "arrays assignments new on source",
  pass = "cache hidden hooks length logits network new remember scope shared slots totals",
  request = "new",
  scheduler = "new",
}

local function copy_of(object)
  local copy = {}
  for key, value in pairs(object) do
    copy[key] = value
  end
  return checks.instance(copy, getmetatable(object))
end

-- A model, and its checkpoint and a pass as an architecture sees them.
local function load_model()
  local checkpoint, pass
  local function architecture(given)
    local network = models.architectures.gpt2(given)
    local first = network.layers[1]
    network.layers[1] = function(x, running)
      pass = copy_of(running)
      return first(x, running)
    end
    checkpoint = given
    return network
  end
  local model = models.load("spec/models/fixtures/gpt2", { architecture = architecture })
  model:forward({ 1, 2 }, { cache = model:new_cache(), hooks = { norm = function() end } })
  return model, checkpoint, pass
end

--- The modules, and an object of each kind that every build can make.
function owners.samples()
  local model, checkpoint, pass = load_model()
  local loading = models.load_async("spec")
  loading:synchronize()
  local scheduler = model:scheduler()
  return {
    tycho = tycho,
    models = models,
    nn = require("tycho.nn"),
    hub = hub,
    json = require("tycho.json"),
    tokenizers = require("tycho.tokenizer"),
    testing = require("tycho.busted"),
    assert = require("luassert"),
    array = tycho.zeros({ 2, 2 }),
    quantized = tycho.quantize(tycho.zeros({ 2, 32 }), "int4"),
    stream = tycho.Stream(),
    plan = tycho.GemmPlan({ m = 2, n = 2, k = 2 }),
    f = tycho.foreign({ name = "getpid", signature = "int()" }),
    wrapper = tycho.wrapper(),
    profile = tycho.profile(function() end),
    loading = loading,
    model = model,
    cache = model:new_cache(),
    scheduler = scheduler,
    request = scheduler:submit({ 1 }, { logprobs = 1, on_token = error }),
    checkpoint = checkpoint,
    pass = pass,
    tokenizer = model.tokenizer,
  }
end

local function add_keys(names, owner, members)
  for key in pairs(members) do
    if type(key) == "string" and not key:find("^__") then
      names[owner .. "." .. key] = true
    end
  end
end

-- A table within a module is a name only through its members, unless it can be called.
local function add_module(names, owner, module)
  add_keys(names, owner, module)
  for key, value in pairs(module) do
    if type(value) == "table" then
      names[owner .. "." .. key] = getmetatable(value) and true
      add_module(names, owner .. "." .. key, value)
    end
  end
end

-- A handle's `__index` is a function, with the methods and properties in its upvalues.
local function add_handles(names)
  for _, metatable in pairs(debug.getregistry()) do
    local index = type(metatable) == "table" and rawget(metatable, "__newindex") and metatable.__index
    for i = 1, index and debug.getinfo(index, "u").nups or 0 do
      local name, members = debug.getupvalue(index, i)
      if type(members) == "table" and next(members) and name ~= "fallbacks" then
        add_keys(names, assert(HANDLES[metatable.__metatable], metatable.__metatable), members)
      end
    end
  end
  for name in pairs(names) do
    local member = name:match("^host_array(%..*)")
    if member and names["array" .. member] then
      names[name] = nil
    end
  end
end

--- The set of all public names, such as "tycho.memory.trim" and "stream.ptr".
function owners.names()
  local samples, names = owners.samples(), {}
  for owner in ("tycho models nn hub json tokenizers testing"):gmatch("%S+") do
    add_module(names, owner, samples[owner])
  end
  add_handles(names)
  add_keys(names, "wrapper", debug.getmetatable(samples.wrapper).__index)
  for owner in ("profile loading model cache checkpoint pass scheduler request"):gmatch("%S+") do
    add_keys(names, owner, samples[owner])
    add_keys(names, owner, getmetatable(samples[owner]))
    for member in pairs(manual.set_of(INTERNAL[owner] or "")) do
      assert(names[owner .. "." .. member], ("%s.%s is listed as internal, but is gone"):format(owner, member))
      names[owner .. "." .. member] = nil
    end
  end
  -- No table lists these.
  for property in ("size special_tokens folder"):gmatch("%S+") do
    names["tokenizer." .. property] = samples.tokenizer[property] and true
  end
  samples.request:await()
  for property in ("done text ids reason error logprobs alternatives"):gmatch("%S+") do
    names["request." .. property] = samples.request[property] and true
  end
  names["scheduler.fd"] = samples.scheduler.fd and true
  names["tokenizer.apply_chat_template"] = samples.tokenizer.apply_chat_template and true
  names["assert.close"] = pcall(samples.assert.close, 1, 1) or nil
  return names
end

--- The variable for the class of that name in the annotations, if it is written in C.
function owners.of_class(class)
  local tables = {
    Api = "tycho",
    Array = "array",
    DeviceArrayTable = "tycho.DeviceArray",
    Memory = "tycho.memory",
    tokenizer = "tokenizers",
  }
  return HANDLES[class] or tables[class]
end

return owners

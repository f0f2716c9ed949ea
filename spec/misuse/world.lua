-- The objects that calls are made on. A world makes each when it is first read, and always alike, so an untouched twin
-- tells what it held before a call.
local Checkpoint = require("tycho.models.checkpoint")
local Pass = require("tycho.models.pass")
local core = require("tycho.core")
local describe = require("spec.misuse.describe")
local ffi = require("ffi")
local files = require("spec.misuse.files")
local kernels = require("spec.extend.kernels")
local models = require("tycho.models")
local open_folder = require("tycho.models.folder")
local shell = require("spec.support.shell")
local tokenizer = require("tycho.tokenizer")
local tycho = require("tycho")

local world = {}

world.MODEL = files.ROOT .. "spec/models/fixtures/llama"
world.KERNEL = "__global__ void f(float *x, int n, double d) {}"

local MAKERS = {}

-- Each of these also exists in pinned memory, as `w.host.x` and so on.
local ARRAYS = {
  x = { { { 1, 2, 3, 4 }, { 8, 7, 6, 5 } } },
  y = { { { 2, 2, 1, 1 }, { 3, 3, 4, 4 } } },
  out = { { { 9, 9, 9, 9 }, { 9, 9, 9, 9 } } },
  square = { { { 1, 0, 0, 2 }, { 0, 1, 0, 0 }, { 0, 3, 1, 0 }, { 0, 0, 0, 1 } } },
  row = { { 1, 2, 3, 4 } },
  pair = { { 0.5, 0.25 } },
  one = { { 3 } },
  mask = { { { true, false, true, false }, { false, false, true, true } }, "bool" },
  ids = { { 1, 0 }, "int64" },
  positions = { { { 1, 0, 3, 2 }, { 0, 0, 1, 3 } }, "int64" },
  count = { 2, "int64" },
  out_ids = { { 9, 9 }, "int64" },
  best = { { { 9 }, { 9 } } },
  best_ids = { { { 9 }, { 9 } }, "int64" },
  heads = { { { { 1, 2, 3, 4 } }, { { 4, 3, 2, 1 } } } },
  out_heads = { { { { 9, 9, 9, 9 } }, { { 9, 9, 9, 9 } } } },
}
for name, arguments in pairs(ARRAYS) do
  MAKERS[name] = function()
    return tycho.array(unpack(arguments))
  end
  MAKERS["host " .. name] = function()
    return tycho.array(unpack(arguments)):host()
  end
end

local function file_of(path, write)
  return function(w)
    write(path, w)
    return path
  end
end

local function save_both(path, w)
  local metadata = path:find("safetensors") and { by = "spec" } or nil
  tycho.save(path, { x = w.x, ids = w.ids }, { metadata = metadata })
end

for name, make in pairs({
  device = function()
    return tycho.device()
  end,
  wrapper = function()
    return tycho.wrapper()
  end,
  stream = function()
    return tycho.Stream({ name = "first" })
  end,
  other_stream = function(w)
    local stream = tycho.Stream()
    w.y:add(0, { out = w.y, stream = stream })
    return stream
  end,
  event = function()
    local event = tycho.Event():record()
    event:synchronize()
    return event
  end,
  later_event = function(w)
    local event = w.event and tycho.Event():record()
    event:synchronize()
    return event
  end,
  plan = function()
    return tycho.GemmPlan({ m = 2, n = 4, k = 4, bias = true })
  end,
  -- A low cap on pinned memory cuts its copies into several chunks.
  chunked = function()
    tycho.memory.set_limit(8192, { pinned = true })
    return tycho.arange(600, "float32"):reshape({ 150, 4 })
  end,
  -- Its rows are in use on several streams.
  scattered = function()
    local array = tycho.zeros({ 6, 4 })
    for row = 0, 5 do
      array:select(0, row):fill(row, { stream = tycho.Stream() })
    end
    return array
  end,
  halves = function(w)
    return w.square:cast("float16")
  end,
  float8 = function()
    return tycho.full({ 16, 16 }, 1, "float8_e4m3")
  end,
  quantized = function(w)
    return tycho.quantize(w.square, "int4")
  end,
  index = function()
    return tycho.Index({ 1, 0 })
  end,
  graph = function(w)
    return (tycho.capture(tycho.add, w.x, w.y, { out = w.out }))
  end,
  compiled = function()
    return tycho.compile(function(x, terms)
      return { tycho.add(x, type(terms) == "table" and rawget(terms, "y") or 1):exp() }, x
    end)
  end,
  kernel = function()
    return kernels.make(world.KERNEL, "void(float*, int, double)", { cache = true })
  end,
  -- Whatever they are given, these touch none of it.
  foreign = function()
    local signature = "int(void*, const float*, int8_t, uint64_t, float, bool)"
    return tycho.foreign({ name = "getpagesize", signature = signature })
  end,
  queued_foreign = function()
    return tycho.foreign({ name = "getpagesize", signature = "void(void*, int)" })
  end,
  state_maker = function()
    return tycho.foreign({ name = "get_current_dir_name", signature = "void*(const char*)", destructor = "free" })
  end,
  state = function(w)
    return w.state_maker("text")
  end,
  -- The call that takes the tensor over must clear `w.owned`.
  tensor = function(w)
    w.owned = w.x:to_dlpack()
    w.cleanups[#w.cleanups + 1] = function()
      return w.owned and tycho.free_dlpack(w.owned)
    end
    return w.owned
  end,
  address = function(w)
    local address = w.wrapper:malloc(32)
    w.cleanups[#w.cleanups + 1] = function()
      pcall(w.wrapper.free, w.wrapper, address)
    end
    return address
  end,
  buffer = function()
    return ffi.new("float[8]", 1, 1, 2, 3, 5, 8, 13, 21)
  end,
  tokenizer = function()
    return tokenizer.load(world.MODEL)
  end,
  decoder = function(w)
    local decoder = w.tokenizer:decoder()
    decoder:push(w.tokenizer:encode("\226\130\172", { add_special_tokens = false })[1])
    return decoder
  end,
  model = function()
    return models.load(world.MODEL, { quiet = true, tokenizer = false })
  end,
  loading = function()
    local loading = models.load_async(world.MODEL, { quiet = true, tokenizer = false })
    loading:synchronize()
    return loading
  end,
  text_model = function(w)
    return models.load(world.MODEL, { quiet = true, tokenizer = w.tokenizer })
  end,
  checkpoint = function()
    return Checkpoint.open(open_folder(world.MODEL))
  end,
  pass = function()
    return Pass.new({})
  end,
  tokens = function(w)
    return w.heads:reshape({ 1, 2, 1, 4 })
  end,
  hidden = function(w)
    return tycho.full({ 2, w.model.config.hidden_size }, 0.5, w.model.dtype)
  end,
  scheduler = function(w)
    return w.text_model:scheduler({ max_sequences = 2 })
  end,
  request = function(w)
    return w.scheduler:submit({ 1, 2 }, { max_tokens = 2 })
  end,
  cache = function(w)
    local cache = w.model:new_cache({ batch = 2 })
    w.model:forward({ { 1, 2 }, { 3 } }, { cache = cache }):free()
    return cache
  end,
  activations = function(w)
    local found = {}
    w.model:forward({ 1, 2 }, { hooks = { logits = function(x)
      found.logits = x:clone():keep()
    end } }):free()
    return found.logits
  end,
  profile = function(w)
    return (tycho.profile(function()
      tycho.range("sum", tycho.sum, w.x, { stream = w.stream })
    end))
  end,
  timing = function()
    return tycho.bench(os.time, { warmup = 2, calls = 1, samples = 1 })
  end,
  report = function()
    return tycho.memory.report()
  end,
  divergence = function(w)
    return w.model:compare({ logits = w.activations }, { 1, 2 })
  end,
  info = function()
    return tycho.info()
  end,
  npy = file_of("a.npy", function(path, w)
    tycho.save(path, w.row)
  end),
  npz = file_of("a.npz", save_both),
  safetensors = file_of("a.safetensors", save_both),
  tuning = file_of("tuning.json", function(path, w)
    w.plan:set_algorithm(w.plan:algorithms()[1].id):save_tuning(path)
  end),
}) do
  MAKERS[name] = make
end

for family in pairs(models.architectures) do
  MAKERS[family .. "_checkpoint"] = function()
    return Checkpoint.open(open_folder(files.ROOT .. "spec/models/fixtures/" .. family))
  end
end

--- Adds an object that every world can make.
function world.define(name, make)
  assert(not MAKERS[name], name)
  MAKERS[name] = make
end

local World = {}

function World:__index(name)
  local object = assert(MAKERS[name], name)(self)
  self[name], self.names[#self.names + 1] = object, name
  return object
end

function world.new()
  local w = setmetatable({ names = {}, cleanups = {} }, World)
  w.host = setmetatable({}, {
    __index = function(_, name)
      return w[ARRAYS[name] and "host " .. name or name]
    end,
  })
  return w
end

local function free(object)
  object:free()
end

--- Frees what it made, and removes its files.
function world.close(w)
  for _, cleanup in ipairs(w.cleanups) do
    cleanup()
  end
  for _, name in ipairs(w.names) do
    local object = w[name]
    if type(object) ~= "cdata" then
      pcall(free, object)
    end
  end
  for _, path in ipairs(files.list()) do
    os.remove(path)
  end
end

--- All that a refused call must leave alone, by name.
function world.contents(w)
  local context = core.context()
  local contents = {
    ["the current stream, scope and range"] = describe({ context[1], context[2], context[3] }),
    ["the limit"] = tycho.memory.stats().limit,
    ["the end of a capture"] = pcall(core.check_uncaptured, "contents", "looking"),
  }
  for _, name in ipairs(w.names) do
    contents[name] = name ~= "address" and describe(w[name])
  end
  for _, path in ipairs(files.list()) do
    contents["the file " .. path] = path:find("npz$") and #shell.read(path) or shell.read(path) -- a zip has dates
  end
  return contents
end

--- The name of something in which two results of `contents` differ.
function world.difference(a, b)
  for _, contents in ipairs({ a, b }) do
    for name in pairs(contents) do
      if a[name] ~= b[name] then
        return name
      end
    end
  end
end

return world

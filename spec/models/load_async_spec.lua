local child = require("spec.support.child")
local descriptors = require("spec.support.descriptors")
local models = require("tycho.models")
local refused = require("spec.support.expect").refused
local shell = require("spec.support.shell")
local tycho = require("tycho")

local FIXTURES, IDS = "spec/models/fixtures/", { 3, 1, 4, 1, 5 }

-- A load that is stopped lets go of its memory on its own thread, a little later.
local function await_workers()
  local process = shell.read("/proc/self/stat"):match("%d+")
  for _ = 1, 1000 do
    if not shell.run("cat /proc/" .. process .. "/task/*/comm"):find("tycho%-load") then
      return
    end
    descriptors.readable(-1, 10)
  end
  error("a worker does not end")
end

describe("models.load_async", function()
  local folder
  shell.folder_for_each(function(path) folder = path end)

  local function check_same(path, options)
    local expected, model = models.load(path, options), models.load_async(path, options):await()
    assert.same(expected:forward(IDS):table(), model:forward(IDS):table())
    for _, field in ipairs({ "nbytes", "dtype", "device", "eos", "context", "config", "generation_config" }) do
      assert.same(expected[field], model[field], field)
    end
    return model, expected
  end

  for family in ("gemma2 gemma3 gpt2 gpt_neox llama3 mistral mixtral phi3 qwen2 qwen3 qwen3_moe"):gmatch("%S+") do
    it("gives what load gives for " .. family, function()
      check_same(FIXTURES .. family, { quiet = true })
    end)
  end

  it("takes load's options", function()
    check_same(FIXTURES .. "llama", { dtype = "float16", adapter = FIXTURES .. "adapters/llama" })
    check_same(FIXTURES .. "llama", { quantize = "int4", adapter = FIXTURES .. "adapters/llama" })
    check_same(FIXTURES .. "qwen3_moe", { quantize = "int8" })
    local tokenizer = require("tycho.tokenizer").load(FIXTURES .. "gpt2")
    assert.equal(tokenizer, check_same(FIXTURES .. "llama", { tokenizer = tokenizer }).tokenizer)
    assert.is_nil(check_same(FIXTURES .. "llama", { tokenizer = false }).tokenizer)
  end)

  it("gives a model that can be edited, saved and freed", function()
    local model, expected = check_same(FIXTURES .. "gpt2")
    for _, each in ipairs({ model, expected }) do
      local name = "transformer.h.0.attn.c_attn.weight"
      each.weights[name] = each.weights[name] * 0.5
    end
    model:save(folder)
    assert.same(expected:forward(IDS):table(), models.load(folder):forward(IDS):table())
    assert.equal(expected:generate("Once", { max_tokens = 4 }), (model:generate("Once", { max_tokens = 4 })))
    local weight = model.weights["transformer.wte.weight"]
    model:free()
    assert.equal(0, weight.nbytes)
  end)

  it("has a descriptor that stays readable from the end of the load until it is freed", function()
    local loading = models.load_async(FIXTURES .. "llama")
    local fd = loading.fd
    assert.is_true(descriptors.readable(fd, 60000))
    assert.equal(assert(loading:poll()), loading:poll())
    assert.is_true(descriptors.readable(fd))
    loading:free()
    assert.equal(-1, loading.fd)
    refused("argument", "Loading has been freed", loading.poll, loading)
  end)

  it("yields in a coroutine", function()
    local loading, turns = models.load_async(FIXTURES .. "llama"), 0
    local task = coroutine.wrap(loading.await)
    local result = task(loading)
    while result == loading do
      turns, result = turns + 1, task()
    end
    assert.is_true(turns > 0)
    assert.equal(2, result.layers)
  end)

  it("raises the load's error at each poll, with the script's line", function()
    local loading = models.load_async(folder)
    loading:synchronize()
    for _ = 1, 2 do
      assert.matches("load_async_spec", refused("io", "config.json", function() loading:poll() end))
    end
    refused("argument", "unknown option", models.load_async, folder, { dtyp = 1 })
    refused("unsupported", "use `load`", models.load_async, folder, { architecture = print })
  end)

  it("lets a child that is forked meanwhile start a load of its own, and exit", function()
    -- What belongs to the parent's threads stays allocated in a child.
    local options = (os.getenv("ASAN_OPTIONS") or "") .. ":detect_leaks=0"
    assert.equal("0\t2\n", child.output([[
      local ffi, models = require("ffi"), require("tycho.models")
      ffi.cdef("int fork(void); int wait(int *); unsigned alarm(unsigned);")
      require("tycho").zeros(1):table()
      local loading, status = models.load_async("spec/models/fixtures/llama"), ffi.new("int[1]")
      if ffi.C.fork() == 0 then
        ffi.C.alarm(20)
        local ok, problem = pcall(function() models.load_async("spec/models/fixtures/llama"):await() end)
        os.exit(not ok and problem:find("forked") and 0 or 1)
      end
      ffi.C.wait(status)
      print(status[0], loading:await().layers)
    ]], { ASAN_OPTIONS = options }))
  end)

  it("can be freed, dropped or left running at any moment", function()
    for _, ending in ipairs({ "", "os.exit(0)" }) do
      assert.equal("", child.output([[
        local models, start = require("tycho.models"), os.clock()
        for i = 1, 6 do
          local loading = models.load_async("spec/models/fixtures/llama")
          repeat until os.clock() - start > i * i * 0.004
          if i % 2 == 1 then loading:free() end
        end
        collectgarbage()
        local last = models.load_async("spec/models/fixtures/llama")
      ]] .. ending))
    end
    collectgarbage()
    local before = tycho.memory.stats().in_use
    models.load_async(FIXTURES .. "llama"):free()
    await_workers()
    assert.equal(before, tycho.memory.stats().in_use)
  end)
end)

-- examples/classify.lua. A child process is slow to open a GPU, so the variations run in this one.
local lfs = require("lfs")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local SCRIPT = lfs.currentdir() .. "/examples/classify.lua"
local DIGITS = lfs.currentdir() .. "/examples/digits/"

local quote = shell.quote

describe("examples/classify.lua", function()
  local folder
  shell.folder_for_each(function(path) folder = path end)

  local function save(name, value)
    tycho.save(folder .. "/" .. name, value)
    return folder .. "/" .. name
  end

  -- Runs in the scratch folder.
  local function run_child(arguments, prelude)
    local form = "cd %s && luajit -e %s %s %s 2>stderr; echo $?"
    local command = form:format(quote(folder), quote(prelude or ""), quote(SCRIPT), arguments)
    local pipe = assert(io.popen(command))
    local stdout, status = pipe:read("*a"):match("^(.-)(%d+)\n$")
    pipe:close()
    local file = assert(io.open(folder .. "/stderr"))
    local stderr = file:read("*a")
    file:close()
    return { status = tonumber(status), stdout = stdout, stderr = stderr }
  end

  local function run_here(...)
    local result = { status = 0, stdout = "", stderr = "" }
    local stderr = {}
    function stderr.write(_, ...)
      result.stderr = result.stderr .. table.concat({ ... })
    end
    local globals = { arg = { [0] = SCRIPT, ... }, io = { stdout = io.stdout, stderr = stderr }, os = {} }
    function globals.print(line)
      result.stdout = result.stdout .. line .. "\n"
    end
    function globals.os.exit(status)
      result.status = status
    end
    setfenv(assert(loadfile(SCRIPT)), setmetatable(globals, { __index = _G }))()
    jit.flush() -- A trace can hold a closure, and with it an array, past the leak check.
    return result
  end

  local function predictions()
    return tycho.load(folder .. "/out.npy")
  end

  local function assert_refused(result, message)
    assert.same({ 1, "" }, { result.status, result.stdout })
    assert.matches("^classify: [^\n]+\n$", result.stderr)
    assert.matches(message, result.stderr, 1, true)
  end

  it("exits with 130 after Ctrl-C", function()
    local result = run_child("", [[
      local ffi, tycho = require("ffi"), require("tycho")
      local load, SIGINT = tycho.load, 2
      ffi.cdef("int raise(int)")
      function tycho.load(...)
        ffi.C.raise(SIGINT)
        return load(...)
      end
    ]])
    assert.same({ status = 130, stdout = "", stderr = "classify: interrupted\n" }, result)
  end)

  it("predicts the digits as NumPy does, from any folder, without allocating in the loop", function()
    local result = run_child("--predictions out.npy")
    assert.same({ 0, "" }, { result.status, result.stderr })
    local ms = result.stdout:match("time per batch: (%d+%.%d+) ms")
    assert.is_true(tonumber(ms) > 0)
    assert.equal(table.concat({
      ("device: %s (%s)\n"):format(tycho.device(), tycho.device().name),
      "accuracy: 97.3% (438 of 450)\n",
      ("time per batch: %s ms (450 inputs in batches of 64)\n"):format(ms),
      "driver allocations in the loop: 0\n",
    }), result.stdout)
    assert.equal("int64", predictions().dtype)
    assert.same(tycho.load(DIGITS .. "numpy_predictions.npy"):table(), predictions():table())
  end)

  for _, batch in ipairs({ "1", "7", "225", "449", "100000" }) do
    it("predicts the same with --batch " .. batch, function()
      local result = run_here("--batch", batch, "--predictions", folder .. "/out.npy")
      assert.matches(("batches of %d)\ndriver allocations in the loop: 0\n"):format(math.min(batch, 450)),
        result.stdout, 1, true)
      assert.same(tycho.load(DIGITS .. "numpy_predictions.npy"):table(), predictions():table())
    end)
  end

  it("runs other weights: numbered with gaps, partly without bias, on integer images", function()
    -- The logits are -relu(x1 - x2), -relu(x3 - x4) - 0.5 and -2: without the ReLU, or with one at the end,
    -- the classes differ.
    save("net.safetensors", {
      ["net.2.weight"] = tycho.array({ { 1, -1, 0, 0 }, { 0, 0, 1, -1 } }, "float16"),
      ["net.10.weight"] = tycho.array({ { -1, 0 }, { 0, -1 }, { 0, 0 } }, "float16"),
      ["net.10.bias"] = tycho.array({ 0, -0.5, -2 }, "float16"),
    })
    local images = { { 0, 0, 0, 9 }, { 5, 0, 0, 0 }, { 5, 0, 5, 0 }, { 0, 3, 1, 0 }, { 1, 0, 0, 0 } }
    save("images.npy", tycho.array(images, "uint8"):reshape({ 5, 2, 2 }))
    save("labels.npy", tycho.array({ 0, 1, 2, 0, 2 }, "int32"))
    local result = run_child("net.safetensors images.npy labels.npy --batch 2 --predictions out.npy")
    assert.same({ 0, "" }, { result.status, result.stderr })
    assert.matches("accuracy: 80.0% (4 of 5)\n", result.stdout, 1, true)
    assert.matches("driver allocations in the loop: 0\n", result.stdout, 1, true)
    assert.same({ 0, 1, 2, 0, 1 }, predictions():table())
  end)

  it("keeps float64 weights in float64, and prints no accuracy without labels", function()
    local weights = save("net.safetensors", { ["0.weight"] = tycho.array({ { 1 }, { 1 + 2 ^ -40 } }, "float64") })
    local result = run_here(weights, save("x.npy", tycho.array({ 1, -1 })), "--predictions", folder .. "/out.npy")
    assert.matches("^device: [^\n]+\ntime per batch: ", result.stdout)
    assert.same({ 1, 0 }, predictions():table())
  end)

  it("explains itself", function()
    local result = run_child("--help")
    assert.same({ 0, "" }, { result.status, result.stderr })
    assert.matches("^usage: ", result.stdout)
  end)

  it("refuses bad arguments", function()
    assert_refused(run_child("--bach 3"), "unexpected argument '--bach'")
    assert_refused(run_here("a", "b", "c", "d"), "unexpected argument 'd'")
    assert_refused(run_here("--batch"), "--batch needs a positive integer")
    for _, size in ipairs({ "0", "-1", "1.5", "nan", "many" }) do
      assert_refused(run_here("--batch", size), ("--batch needs a positive integer, got '%s'"):format(size))
    end
    assert_refused(run_here("--predictions"), "--predictions needs a .npy file")
    assert_refused(run_here("--predictions", "out.txt"), "--predictions needs a .npy file")
    assert_refused(run_here("--predictions", folder .. "/missing/out.npy"), "missing/out.npy")
    assert_refused(run_here(folder .. "/missing.safetensors"), "missing.safetensors")
  end)

  it("refuses weights that are no stack of layers", function()
    local function run_with(shapes)
      local tensors = {}
      for name, shape in pairs(shapes) do
        tensors[name] = tycho.zeros(shape)
      end
      return run_here(save("net.safetensors", tensors))
    end
    assert_refused(run_here(DIGITS .. "test_images.npy"), "holds one array, not named weights")
    assert_refused(run_with({}), "holds no weights")
    assert_refused(run_with({ embedding = { 3, 64 } }), "embedding is not part of one stack")
    assert_refused(run_with({ ["a.0.weight"] = { 3, 64 }, ["b.1.weight"] = { 3, 3 } }), "is not part of one stack")
    assert_refused(run_with({ ["0.weight"] = { 3, 64 }, ["1.bias"] = { 3 } }), "1.bias is not part of one stack")
    assert_refused(run_with({ ["0.weight"] = { 64 } }), "0.weight is not a matrix")
    assert_refused(run_with({ ["0.weight"] = { 3, 64 }, ["0.bias"] = { 4 } }), "{4} does not fit 0.weight {3, 64}")
    assert_refused(run_with({ ["0.weight"] = { 3, 64 }, ["1.weight"] = { 2, 4 } }), "takes 4 values, but gets 3")
  end)

  it("refuses inputs and labels that do not fit", function()
    local weights, images = DIGITS .. "mlp.safetensors", DIGITS .. "test_images.npy"
    assert_refused(run_here(weights, save("x.npy", tycho.zeros({ 5, 63 }))), "takes 64 values, but gets 63")
    assert_refused(run_here(weights, save("x.npy", tycho.zeros({ 0, 64 }))), "holds no array of examples")
    assert_refused(run_here(weights, save("x.npy", tycho.zeros({}))), "holds no array of examples")
    assert_refused(run_here(weights, weights), "holds no array of examples")
    assert_refused(run_here(weights, images, save("y.npy", tycho.zeros(449))), "there are 450 inputs, but 449 labels")
    assert_refused(run_here(weights, images, save("y.npy", tycho.zeros({ 450, 10 }))), "not rows {450, 10}")
    local inputs = save("x.npy", tycho.zeros({ 5, 64 }))
    assert_refused(run_here(weights, inputs, "--predictions", inputs), "would overwrite")
  end)

  it("shows the first predictions when it has neither labels nor a file for them", function()
    local expected = table.concat(tycho.load(DIGITS .. "numpy_predictions.npy"):slice(0, 0, 10):table(), " ")
    local result = run_here(DIGITS .. "mlp.safetensors", DIGITS .. "test_images.npy")
    assert.matches("first predictions: " .. expected, result.stdout, 1, true)
  end)
end)

-- Runs a trained ReLU network over a data set. Plans and buffers are built once; then one stream uploads each
-- batch while another computes the one before. No line here orders the two streams: Tycho does.
local tycho = require("tycho")

local USAGE = [=[
usage: scripts/run examples/classify.lua [WEIGHTS [INPUTS [LABELS]]] [--batch SIZE] [--predictions FILE.npy]

  WEIGHTS        .safetensors with PREFIX.N.weight {out, in} and, optionally, PREFIX.N.bias {out}
  INPUTS         .npy of the shape {count, ...}
  LABELS         .npy of the shape {count}
  --batch        inputs per batch (default: 64)
  --predictions  where to save the predicted classes

The defaults are the handwritten digits in examples/digits.]=]

local function check(condition, message, ...)
  return condition or error(message:format(...), 0)
end

local function shape_of(array)
  return "{" .. table.concat(array.shape, ", ") .. "}"
end

local function parse_arguments()
  local options, files, words = { batch = 64 }, {}, { unpack(arg) }
  while #words > 0 do
    local word = table.remove(words, 1)
    if word == "--help" or word == "-h" then
      options.help = true
    elseif word == "--batch" then
      local size = table.remove(words, 1) or ""
      options.batch = check(tonumber(size:match("^[1-9]%d*$")), "--batch needs a positive integer, got '%s'", size)
    elseif word == "--predictions" then
      options.predictions = check((table.remove(words, 1) or ""):match(".+%.npy$"), "--predictions needs a .npy file")
    else
      check(not word:find("^%-") and #files < 3, "unexpected argument '%s'; try --help", word)
      files[#files + 1] = word
    end
  end
  local digits = arg[0]:gsub("[^/]*$", "digits/", 1)
  options.weights = files[1] or digits .. "mlp.safetensors"
  options.inputs = files[2] or digits .. "test_images.npy"
  options.labels = not files[2] and digits .. "test_labels.npy" or files[3]
  for _, file in ipairs(files) do
    check(file ~= options.predictions, "--predictions would overwrite %s", file)
  end
  return options
end

-- The layers in the order of their numbers, which may have gaps.
local function load_layers(path)
  local tensors, layers, prefix = tycho.load(path), {}, nil
  check(type(tensors) == "table", "%s holds one array, not named weights", path)
  for name, tensor in pairs(tensors) do
    local stem, number, role = name:match("^(.-)(%d+)%.(%a+)$")
    prefix = prefix or stem
    local known = stem == prefix and (role == "weight" or role == "bias" and tensors[stem .. number .. ".weight"])
    check(known, "%s: %s is not part of one stack of PREFIX.N.weight and PREFIX.N.bias", path, name)
    if role == "weight" then
      check(#tensor.shape == 2, "%s: %s is not a matrix", path, name)
      local bias = tensors[stem .. number .. ".bias"]
      if bias then
        local fits = #bias.shape == 1 and bias:dim(0) == tensor:dim(0)
        check(fits, "%s: the bias %s does not fit %s %s", path, shape_of(bias), name, shape_of(tensor))
      end
      layers[#layers + 1] = { name = name, number = tonumber(number), weight = tensor, bias = bias }
    end
  end
  check(#layers > 0, "%s holds no weights", path)
  table.sort(layers, function(a, b)
    return a.number < b.number
  end)
  for i = 2, #layers do
    local takes, gets = layers[i].weight:dim(1), layers[i - 1].weight:dim(0)
    check(takes == gets, "%s takes %d values, but gets %d", layers[i].name, takes, gets)
  end
  return layers
end

-- A row for each example, in pinned host memory.
local function load_rows(path, dtype)
  local array = tycho.load(path, { device = "cpu" })
  check(type(array) ~= "table" and array.shape[1] and array.nbytes > 0, "%s holds no array of examples", path)
  local rows = array:cast(dtype):reshape({ array:dim(0), -1 })
  return tycho.HostArray(rows.shape, dtype):copy_from(rows)
end

local function load_labels(path, count)
  local rows = load_rows(path, "float64")
  check(rows:dim(1) == 1, "%s must hold one class for each input, not rows %s", path, shape_of(rows))
  check(rows:dim(0) == count, "there are %d inputs, but %d labels", count, rows:dim(0))
  return rows:reshape(-1):table()
end

-- Returns a function from a batch of inputs to its logits, which allocates nothing.
local function build_network(layers, batch, dtype)
  local steps = {}
  for i, layer in ipairs(layers) do
    local n, k = unpack(layer.weight.shape)
    local bias, activation = layer.bias and layer.bias:cast(dtype), i < #layers and "relu" or nil
    steps[i] = {
      plan = tycho.GemmPlan({
        m = batch, n = n, k = k, dtype = dtype, trans_b = true, bias = bias ~= nil, activation = activation,
      }),
      weight = layer.weight:cast(dtype),
      terms = { bias = bias, out = tycho.DeviceArray({ batch, n }, dtype) },
    }
  end
  return function(x)
    for _, step in ipairs(steps) do
      x = step.plan:run(x, step.weight, step.terms)
    end
    return x
  end
end

local function driver_allocations()
  return tycho.memory.stats().driver_allocations + tycho.memory.stats({ pinned = true }).driver_allocations
end

local function classify(options)
  local layers = load_layers(options.weights)
  local dtype = layers[1].weight.dtype == "float64" and "float64" or "float32"
  local inputs = load_rows(options.inputs, dtype)
  local count, width = unpack(inputs.shape)
  local first = layers[1]
  check(width == first.weight:dim(1), "%s takes %d values, but gets %d: %s has the rows %s", first.name,
    first.weight:dim(1), width, options.inputs, shape_of(inputs))
  local labels = options.labels and load_labels(options.labels, count)

  local batch = math.min(options.batch, count)
  local batches = math.ceil(count / batch)
  local network = build_network(layers, batch, dtype)
  local buffers = { tycho.zeros({ batch, width }, dtype), tycho.zeros({ batch, width }, dtype) }
  local classes = tycho.DeviceArray({ batches, batch }, "int64")
  local upload, compute = tycho.Stream(), tycho.Stream()

  -- A short last batch fills only the first rows of its buffer; the results of the others are dropped below.
  local function pass()
    for i = 0, batches - 1 do
      local x = buffers[i % 2 + 1]:copy_from(inputs:slice(0, i * batch, (i + 1) * batch), upload)
      network(x):argmax({ axis = -1, out = classes:select(0, i) })
    end
  end

  compute:use(pass) -- The warm-up loads the kernels and reserves the stream's workspace.
  compute:synchronize()
  local before, start, stop = driver_allocations(), tycho.Event(), tycho.Event()
  start:record(upload)
  compute:use(pass)
  local ms = start:elapsed_ms(stop:record(compute))
  local allocations = driver_allocations() - before

  local predictions = classes:reshape(-1):slice(0, 0, count)
  if options.predictions then
    tycho.save(options.predictions, predictions)
  end
  print(("device: %s (%s)"):format(tycho.device(), tycho.device().name))
  if labels then
    local correct = 0
    for i, class in ipairs(predictions:table()) do
      correct = correct + (class == labels[i] and 1 or 0)
    end
    print(("accuracy: %.1f%% (%d of %d)"):format(100 * correct / count, correct, count))
  elseif not options.predictions then
    local first_ten = table.concat(predictions:slice(0, 0, 10):table(), " ")
    print(("first predictions: %s (--predictions saves all)"):format(first_ten))
  end
  print(("time per batch: %.3f ms (%d inputs in batches of %d)"):format(ms / batches, count, batch))
  print(("driver allocations in the loop: %d"):format(allocations))
end

local ok, problem = pcall(function()
  local options = parse_arguments()
  if options.help then
    return print(USAGE)
  end
  classify(options)
  local printed, cause = io.stdout:flush()
  check(printed, "cannot write the output: %s", cause)
end)
if not ok then
  local interrupted = tostring(problem):find("interrupted!$")
  io.stderr:write("classify: ", interrupted and "interrupted" or (tostring(problem):gsub("^.-:%d+: tycho: ", "")), "\n")
  os.exit(interrupted and 130 or 1, true)
end

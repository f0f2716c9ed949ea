-- One valid call, or several, for each public name: what the sweeps start from.
--
-- An entry is `{ name, arguments(w) }`, where `w` is a world. The options that a call leaves out are learnt from its
-- errors. An argument is named by its path, such as "3.out". The optional fields of an entry are:
--   anything   the arguments that may be any value
--   addresses  those that are unchecked, and so get only values that cannot be addresses
--   callback   the one that may be anything callable, and so gets no FFI value: Lua can call them all
--   repeats    those that say how often to repeat something, and so get no large number
--   variadic   it takes any number of arguments
--   varies     its result differs from call to call
--   stepwise   it writes its output in several kernels, between which the host can run out of memory
--   refused    even this call is an error
--   alike      it runs the same code as another entry, so only a full run sweeps all of it
--   slow       it is too slow for a quick run to give it every value
--   unmeddled  it holds an address, so nothing may free the memory meanwhile
--   discard    function(w, result...), which settles what has no finalizer once the call has worked
local files = require("spec.misuse.files")
local kernels = require("spec.extend.kernels")
local tycho = require("tycho")
local world = require("spec.misuse.world")

local calls = {}

local function add(name, arguments, fields)
  local entry = fields or {}
  entry.name, entry.arguments = name, arguments
  calls[#calls + 1] = entry
end

local function words(text)
  return text:gmatch("%S+")
end

-- The arguments as Lua source, in which the world's objects are globals.
local function from(source)
  local text = ("local w, tycho, fn = ... return %s"):format(source)
  local function fn() end
  return function(w)
    return setfenv(assert(loadstring(text)), setmetatable({}, { __index = w }))(w, tycho, fn)
  end
end

local function call(name, source, fields)
  add(name, from(source), fields)
end

local function copy(fields, alike)
  local result = { alike = alike }
  for key, value in pairs(fields or {}) do
    result[key] = value
  end
  return result
end

local function array_method(name, source, fields)
  local arguments = from(source)
  add("DeviceArray." .. name, arguments, copy(fields))
  add("HostArray." .. name, function(w)
    return arguments(w.host)
  end, copy(fields, true))
end

local function operation(name, source, fields)
  call("tycho." .. name, source, copy(fields))
  array_method(name, source, copy(fields, true))
end

local VARIES, SLOW = { varies = true }, { slow = true }

-- Arrays

for name in words("DeviceArray HostArray") do
  call("tycho." .. name, "{ 0, 4 }, 'float16', { stream = stream }")
  call("tycho." .. name, "8, { device = device }", copy(VARIES))
end
call("tycho.DeviceArray.raw", "{ 8 }, {}", copy(VARIES))
call("tycho.DeviceView", "x.ptr, { 2, 4 }, 'float32', { owner = x, writable = true }", { anything = "4.owner" })
call("tycho.DeviceView", "x.ptr, 8, { owner = { x } }", { anything = "3.owner 3.owner.*" })
call("tycho.array", "{ { 1, 2 }, { 3, 4 } }, 'int32', {}")
call("tycho.zeros", "{ 2, 4 }, 'float16', {}")
call("tycho.full", "{ 2, 4 }, 7, 'uint8', {}")
call("tycho.arange", "5, 'int32', {}")
call("tycho.arange", "1, 2, 0.25, 'float16', {}")
call("tycho.ones", "{ 2, 4 }, 'float16', {}", { alike = true })
call("tycho.zeros_like", "x, 'int8', {}", { alike = true })
call("tycho.ones_like", "host.x, {}", { alike = true })
call("tycho.full_like", "x, 7, 'uint8', {}")
call("tycho.eye", "2, 3, 'int8', { k = 1 }")
call("tycho.linspace", "0, 3, 4, 'int32', { endpoint = false }")
call("tycho.rand", "{ 2, 4 }, 'float16', { seed = 1 }", { alike = true })
call("tycho.randint", "-3, 3, { 2, 4 }, 'int8', { seed = 1 }")
call("tycho.randn", "{ 2, 4 }, 'float32', { seed = 1 }")

array_method("dim", "x, 1")
array_method("resize", "x, { 2, 2 }, {}")
array_method("resize", "x, { 300 }, { stream = stream }", VARIES)
array_method("keep", "x")
array_method("free", "x")
array_method("slice", "x, 1, 1, 4, 2")
array_method("select", "x, 1, 2")
operation("reshape", "x, { 4, -1 }")
operation("permute", "x, { 1, 0 }")
operation("transpose", "x, 0, 1")
operation("flip", "x, { 0, 1 }")
operation("squeeze", "one, { axis = 0 }")
operation("expand_dims", "x, 1")
operation("broadcast_to", "row, { 2, 4 }")
operation("diagonal", "x, 1, 0, 1")
operation("moveaxis", "x, { 0 }, -1")
operation("diff", "x, { n = 2 }")
call("tycho.broadcast_arrays", "{ row, x }")
call("tycho.meshgrid", "{ row, pair }, { indexing = 'ij' }")
call("tycho.result_type", "x, 'int8'", { variadic = true })
call("tycho.dtype_info", "'int64'")
call("tycho.repeat_interleave", "x, { 2, 1 }, { axis = 0 }")
call("tycho.at", "x, mask, { stream = stream }", { variadic = true })
operation("unstack", "x, { axis = 0 }")
operation("split", "x, { 1, 3 }, { axis = 1 }")
call("tycho.split", "x, 2, {}")
operation("flatten", "x:transpose(), 0, 1, {}")
call("tycho.stack", "{ x, y }, { axis = 1 }")
operation("repeat_interleave", "x, 2, { axis = 1 }")
operation("at", "x, { start = 1 }, '::2', { stream = stream }", { variadic = true })
call("tycho.at", "x, { 1, 0 }, ids, { stream = stream }", { variadic = true })
operation("set", "x, 0, '...', row, {}", { variadic = true })
call("tycho.set", "x, ids, { 1, -1 }, pair, {}", { variadic = true })
call("tycho.set", "x, mask, 0, {}", { variadic = true })
call("tycho.linear", "x, square, row, {}")
call("DeviceArray.linear", "x, square, nil, {}", { alike = true })
call("HostArray.linear", "host.x, square, nil, {}", { refused = true })
call("tycho.einsum", "'ij,jj,kj->ki', x, square, y, {}", { variadic = true })
call("tycho.einsum", "'ij,kj->ki', x, y, {}", { variadic = true })
array_method("view", "x, { 4, 2 }, 'int32'")
array_method("copy_from", "out, y, { stream = other_stream and stream }")
array_method("copy_from", "out, buffer, stream")
array_method("copy_from", "pair, { 1, 2 }, {}")
array_method("copy_from", "one, '1234', {}")
array_method("copy_to", "x, buffer, {}")
call("DeviceArray.copy_to", "x, host.out, stream")
for name in words("host table bytes") do
  array_method(name, "x, {}")
end
array_method("item", "one, {}")
call("HostArray.data", "host.x")

-- Operations

-- Each row of the table gives a call with its required operands. The calls after it add what a row cannot say.
local OPERANDS = {
  ARRAYS = "{ x, y }", ARRAY_OR_SCALAR = "y", INDICES = "{ 1, 0 }", SCALAR = "3", INTEGER = "2", NUMBER = "2",
  INTEGER_LIST = "{ 1, 2 }", DTYPE = "'int8'", WIDTHS = "{ { 1, 0 }, { 2, 3 } }",
}
local INTEGER_RULES = { BITWISE = true, SHIFT = true }

local function operand_source(row, operand)
  if INTEGER_RULES[row.rule] or operand.dtypes == "integers" then
    return "positions"
  elseif operand.name == "indices" then
    return "{ ids, ids }"
  elseif operand.name == "values" and row.name == "put_nd" then
    return "pair"
  elseif operand.name == "condition" then
    return "mask"
  elseif operand.name == "weights" then
    return "row:broadcast_to({ 4, 3, 4 })"
  end
  return OPERANDS[operand.type] or #operand.axes > 2 and "heads" or "x"
end

-- Elementwise functions with one arity and rule run the same code.
local swept = {}
for _, row in ipairs(require("scripts.lib.operations")) do
  local sources, options = {}, "{}"
  for i, operand in ipairs(row.operands) do
    sources[i] = operand.optional and "nil" or operand_source(row, operand)
  end
  for _, option in ipairs(row.options) do
    options = option.type == "SEED" and "{ seed = 1 }" or options
    options = option.type == "INDICES" and ("{ %s = ids }"):format(option.name) or options
  end
  local kind = row.rule and row.rule .. row.arity or row.name
  local source, fields = table.concat(sources, ", ") .. ", " .. options, { alike = swept[kind] }
  swept[kind] = true
  if row.is_method then
    operation(row.name, source, fields)
  else
    call("tycho." .. row.name, source, fields)
  end
end

call("tycho.clone", "x, { out = out }")
call("tycho.contiguous", "x:transpose(), {}")
operation("to", "x, 'cpu', {}")
call("tycho.exp", "x, { out = out }")
call("tycho.sum", "x, { axis = 1, keepdims = true }")
call("tycho.add", "y, 2, { out = y, stream = other_stream and stream }")
call("tycho.pow", "ids, 2, {}")
call("tycho.sub", "x, x:slice(0, nil, nil, -1), { out = x }")
call("tycho.where", "mask, x, 0, {}")
call("tycho.clamp", "x, 2, y, {}")
call("tycho.softmax", "x, { out = out }")
call("tycho.topk", "x, 1, { out = { best, best_ids } }")
operation("compare", "x, y, { atol = 1 }")
call("tycho.linear_indexed", "x, row:broadcast_to({ 4, 4, 4 }), positions, { scales = y, out = out }")
call("tycho.layer_norm", "x, row, row, { eps = 0.001 }")
call("tycho.rms_norm", "x, row, { out = out }")
call("tycho.rope", "heads, ids, { frequencies = pair }")
call("tycho.rope", "heads, nil, { theta = 100, out = heads }")
call("tycho.attention", "heads, heads, heads, { causal = true, length = count, out = out_heads }")
call("tycho.penalize", "x, positions, { length = ids, start = 1, repetition = pair, presence = 2, ngram = 2, out = x }")
call("tycho.sample", "x, { temperature = pair, top_k = ids, min_p = 0.1, seeds = ids }")
call("tycho.sample", "x, { top_k = 3, top_p = 0.9, seed = 1, counter = ids, out = out_ids }")

call("tycho.Index", "{ 1, 0 }, {}")
call("tycho.concat", "{ x, y }, { axis = 1 }")
call("tycho.concat", "{ pair, pair }, { out = row }")
call("tycho.take", "x, ids, { out = out }")
call("tycho.copy_indexed", "out, x, { dst_index = { 1, 0 }, src_index = ids }")
call("tycho.copy_indexed", "x, x, { dst_index = index }")
call("tycho.copy_indexed", "out, x, { dst_index = ids }")

-- Operations of several steps

call("DeviceArray.copy_from", "chunked, ('1234'):rep(600), {}", copy(SLOW))
call("DeviceArray.copy_from", "chunked:transpose(), chunked:to('cpu') * 2, {}", copy(SLOW))
call("DeviceArray.copy_from", "square:transpose(), { 1, 2, 3, 4, 5, 6 }, {}", { slow = true, stepwise = true })
call("DeviceArray.bytes", "chunked:transpose()", copy(SLOW))
call("tycho.copy_indexed", "x, chunked:slice(1, 0, 4), { dst_index = { ('\\0\\1'):rep(75):byte(1, -1) } }", copy(SLOW))
call("tycho.concat", "{ x:slice(0, 1), x:slice(0, 0, 1) }, { out = x }", copy(SLOW))
call("tycho.rms_norm", "square:transpose(), row, { out = square:transpose() }", copy(SLOW))
call("tycho.topk", "x, 4, { out = { x, tycho.zeros({ 4, 2 }, 'int64'):transpose() } }", copy(SLOW))
call("tycho.fill", "scattered, 1, { stream = stream }", copy(SLOW))
call("tycho.matmul", "halves, halves, { c = halves, out = halves, activation = 'gelu_tanh' }", copy(SLOW))
call("tycho.matmul", "square, square, { c = square:transpose(), bias = row, out = tycho.zeros({ 4, 4 }) }", copy(SLOW))

-- Products

call("tycho.matmul", "x, square, { bias = row, c = y, alpha = 2, beta = 3, activation = 'relu', out = out }")
call("tycho.matmul", "float8, float8, { trans_b = true, scale_a = one, scale_b = 2 }")
call("DeviceArray.matmul", "x, square, {}", { alike = true })
call("tycho.GemmPlan", "{ m = 2, n = 4, k = 4, batch = 3, dtype = 'float16' }, {}")
call("GemmPlan.run", "plan, x, square, { bias = row, out = out }")
call("GemmPlan.run", "plan, x, square:transpose(), { bias = row, c = y, stream = other_stream and stream }")
call("GemmPlan.bind", "plan, x, square, { bias = row, out = out, stream = stream }")
call("GemmPlan.info", "plan")
call("GemmPlan.algorithms", "plan")
call("GemmPlan.set_algorithm", "plan, plan:algorithms()[1].id")
call("GemmPlan.autotune", "plan, {}", copy(SLOW))
call("GemmPlan.save_tuning", "plan, tuning")
call("GemmPlan.load_tuning", "plan, tuning, { quiet = true }")

-- Quantised weights

call("tycho.quantize", "x, 'int4', { group = 32 }")
call("tycho.quantize", "x, 'float8', { activations = 'float8', activation_scale = 2 }")
call("tycho.QuantizedArray", "{ shape = { 2, 4 }, bits = 4, codes = positions, zeros = count, scales = one }, {}")
call("tycho.QuantizedArray", [[{
  shape = { 2, 4 }, group = 16, zero = 8, dtype = 'float16',
  codes = { { array = x, bits = 4, start = 16, rows = 32, columns = { { 2, 8 }, 4 } }, { array = y, bits = 1 } },
  scales = { array = x, dtype = 'int8' }, span_scales = { array = y, dtype = 'float16', start = 16, negated = true },
}]], copy(SLOW))
call("QuantizedArray.unpack", "quantized, {}")
call("QuantizedArray.dequantize", "quantized, 'float32', { out = square }")
call("QuantizedArray.with", "quantized, { dtype = 'float16' }")
call("QuantizedArray.take", "quantized, { 1, 0 }, { out = out }")
call("QuantizedArray.gather", "quantized, ids, {}")
call("QuantizedArray.slice", "quantized, 0, 1, 4, 2")
call("QuantizedArray.select", "quantized, 0, 1")
call("QuantizedArray.reshape", "quantized, { 2, -1, 4 }")
call("QuantizedArray.clone", "quantized, {}")
call("QuantizedArray.to", "quantized, 'cpu', {}")
call("QuantizedArray.with_rows", "quantized, tycho.zeros({ 2, 32 }, 'uint8')")
call("QuantizedArray.dim", "quantized, 1")
for name in words("rows keep free") do
  call("QuantizedArray." .. name, "quantized")
end
call("tycho.concat", "{ quantized, tycho.quantize(x, 'int8') }, {}", copy(SLOW))
call("tycho.stack", "{ quantized, quantized }, { axis = 1 }", copy(SLOW))
call("tycho.matmul", "x, quantized, { trans_b = true, bias = row, c = y, out = out }", copy(SLOW))
call("GemmPlan.run", "plan, x, quantized, { bias = row, out = out }", copy(SLOW))
call("tycho.linear_indexed", "x, quantized:reshape({ 2, 2, 4 }), ids:reshape({ 2, 1 }), {}", copy(SLOW))

-- Devices, streams and graphs

local function calling(position)
  return { callback = position, variadic = true }
end

call("tycho.device", "'cpu'")
call("tycho.devices", "")
call("tycho.info", "")
call("tycho.current_stream", "{}")
call("tycho.Stream", "{ name = 'a', priority = -1, batch_invariant = true }", { addresses = "1.ptr" })
call("tycho.Stream", "{ ptr = stream.ptr }", {
  addresses = "1.ptr 1.device 1.stream",
  discard = function(_, borrowed)
    borrowed:free()
  end,
  unmeddled = true,
})
call("tycho.Event", "{}")
call("Device.synchronize", "device")
call("Device.use", "device, function() return tycho.zeros(2) end", calling("2"))
call("Stream.use", "stream, function() return tycho.zeros(2) end", calling("2"))
for name in words("synchronize query await") do
  call("Stream." .. name, "other_stream", copy(VARIES))
  call("Event." .. name, "event")
end
call("Stream.wait", "stream, other_stream")
call("Stream.wait", "stream, event")
call("Stream.touch", "stream, { reads = { x, other_stream and y }, writes = out }")
call("Event.record", "event, { stream = other_stream }")
call("Event.elapsed_ms", "event, later_event", copy(VARIES))
add("tycho.capture", function(w)
  local x, y, out, stream, graph = w.x, w.y, w.out, w.stream, w.graph
  local note, host, ids = w.queued_foreign, w.host.x, w.ids
  return function()
    local sum = x:add(y, { stream = stream })
    graph:launch()
    note:enqueue(host, 1)
    out:take(ids)
    out:copy_indexed(sum:softmax(), { src_index = { 1, 0 } })
  end
end, calling("1"))
call("Graph.launch", "graph, { stream = other_stream and stream }")
call("Graph.__call", "graph, stream")
call("Graph.info", "graph")
call("tycho.compile", "fn", { callback = "1", varies = true })
call("CompiledFunction.__call", "compiled, x, { y = y }", { variadic = true, anything = "2 3 3.y" })
add("CompiledFunction.__call", function(w) -- once it has a recording
  local compiled, x, terms = w.compiled, w.x, { y = w.y }
  compiled(x, terms)
  return compiled, x, terms
end, { variadic = true, anything = "2 3 3.y" })
call("CompiledFunction.info", "compiled", copy(VARIES))

-- Memory

add("tycho.scope", function(w)
  local x = w.x
  return function()
    return { x:exp():sum() }
  end
end, calling("1"))
call("tycho.with", "tycho.zeros(2), fn", { callback = "2" })
call("tycho.memory.stats", "{}", copy(VARIES))
call("tycho.memory.report", "x and {}", copy(VARIES))
call("tycho.memory.set_limit", "2 ^ 27, {}")
call("tycho.memory.trim", "x and {}")
call("tycho.memory.set_auto_collect", "true")
call("tycho.memory.set_tracking", "false")
call("tycho.wrapper", "")
call("Wrapper.malloc", "wrapper, 16", {
  varies = true,
  discard = function(w, address)
    w.wrapper:free(address)
  end,
})
call("Wrapper.free", "wrapper, address")
call("Wrapper.memcpy", "wrapper, out.ptr, buffer, 32, 4, tycho.device():synchronize()", {
  addresses = "2 3 4 6",
  unmeddled = true,
})

-- Files and other libraries

for file in words("npy npz safetensors") do
  call("tycho.load", file .. ", { dtype = 'float16' }")
  call("tycho.list_arrays", file)
end
call("tycho.load", "npz, { name = 'x' }")
call("tycho.load", "safetensors, { metadata = true }")
call("tycho.load", "safetensors, { name = 'x', rows = { 0, 1 } }")
call("tycho.load", "safetensors, { names = { 'x' } }")
call("tycho.load", ("%q, { name = 'Q4_K' }"):format(files.ROOT .. "spec/io/fixtures/types.gguf"))
call("tycho.load", ("%q, { metadata = true }"):format(files.ROOT .. "spec/io/fixtures/split-00001-of-00003.gguf"))
call("tycho.load", ("%q, {}"):format(world.MODEL .. "3/model.safetensors.index.json"))
call("tycho.save", "npy, x:transpose(), {}")
call("tycho.save", "npz, { y = y }, { compress = true }")
call("tycho.save", "safetensors, { y = y }, { metadata = { note = 'text' } }")

array_method("to_dlpack", "x, {}", {
  discard = function(_, tensor)
    tycho.free_dlpack(tensor)
  end,
})

local function forget_tensor(w)
  w.owned = false
end

call("tycho.from_dlpack", "tensor, {}", { addresses = "1", discard = forget_tensor })
call("tycho.free_dlpack", "tensor", { addresses = "1", discard = forget_tensor })

call("tycho.foreign", "{ library = 'libc.so.6', name = 'strdup', signature = 'void*(void*)', destructor = 'free' }")
call("Foreign.__call", "foreign, state, x, -1, 1ULL, 0.5, true, {}")
call("Foreign.__call", "state_maker, 'text'")
call("Foreign.enqueue", "queued_foreign, host.x, 1, { stream = stream }")

local KERNEL = ("source = %q, name = 'f', signature = 'void(float*, int, double)'"):format(world.KERNEL)
for _, options in ipairs({ "include = { '.' }, flags = '-DA'", "cache = false" }) do
  call("tycho.Kernel", ("{ %s, %s }"):format(KERNEL, options), { refused = not kernels.can_compile, slow = true })
end
if kernels.can_compile then
  call("Kernel.launch", "kernel, { grid = { 1, 1 }, block = 32 }, x, 1, 0.5", {
    refused = tycho.device().kind == "cpu",
    repeats = "2.grid 2.grid.*",
  })
end

-- Tools

add("tycho.profile", function(w)
  local x, stream = w.x, w.stream
  return function()
    tycho.range("both", function()
      return x:exp():sum({ stream = stream }):item()
    end)
  end
end, { callback = "1" })
call("tycho.range", "'name', fn", calling("2"))
call("Profile.trace", "profile", copy(VARIES))
call("Profile.svg", "profile", copy(VARIES))
call("Profile.save", "profile, 'profile.json'", copy(VARIES))
call("tycho.bench", "fn, { warmup = 2, calls = 1, samples = 1 }", {
  callback = "1",
  repeats = "2.warmup 2.calls 2.samples",
  slow = true,
})

-- Text and models

local FOLDER = ("%q"):format(world.MODEL)

call("tokenizer.load", FOLDER)
call("tokenizer.load", ("%q"):format(files.ROOT .. "spec/tokenizer/fixtures/sentencepiece.gguf"))
call("Tokenizer.encode", "tokenizer, 'caf\195\169 au lait, 12', {}")
call("Tokenizer.encode", "tokenizer, 'a<s>b', { pair = 'c', offsets = true, split_special_tokens = { { 2, 3 } } }")
call("Tokenizer.encode_batch", "tokenizer, { 'caf\195\169', { 'a', 'b' } }, {}")
call("Tokenizer.decode", "tokenizer, { 40, 41 }, {}")
call("Tokenizer.decoder", "tokenizer, { after = { 40 } }")
call("Tokenizer.token", "tokenizer, 40")
call("Tokenizer.bytes", "tokenizer, 40")
call("Tokenizer.id", "tokenizer, 'a'")
call("Tokenizer.apply_chat_template", "tokenizer, { { role = 'user' } }, { template = '{{ messages|tojson }}' }", {
  anything = "2.*.* 3.variables.*",
  slow = true,
})
call("json.load", FOLDER .. " .. '/config.json', {}", copy(SLOW))
call("json.decode", [['{"a": [1.0, null], "b": null}']])
call("json.keys", "{ b = 1, a = 2 }", { anything = "1.*" })
call("Decoder.push", "decoder, 40")
call("Decoder.finish", "decoder")
call("hub.resolve", FOLDER .. ", {}")
call("hub.resolve", "'nobody/nothing', { revision = 'main' }", { refused = true })
call("models.load", FOLDER .. ", { quiet = true, tokenizer = false }", copy(SLOW))
call("models.load", FOLDER .. ", { tokenizer = false, quantize = { format = 'int4', group = 32 } }", copy(SLOW))
call("models.load_async", FOLDER .. ", { quiet = true, tokenizer = false }", { slow = true, varies = true })
for name in words("poll await synchronize free") do
  call("Loading." .. name, "loading", { slow = true, alike = name == "await" })
end
call("Model.forward", "model, { 1, 2 }, { hooks = { logits = fn } }", copy(SLOW))
call("Model.forward", "model, { { 4 }, { 5, 6 } }, { cache = cache, last = true }", copy(SLOW))
call("Model.save", "model, 'saved'", copy(SLOW))
call("Model.unembed", "model, hidden, {}")
call("Model.new_cache", "model, { capacity = 2 }")
call("Model.generate", "text_model, 'a', { max_tokens = 3, top_k = 2, seed = 1, on_token = fn }", copy(SLOW))
call("Model.generate", "model, { { 4 }, { 5 } }, { max_tokens = 2, cache = cache }", copy(SLOW))
call("Model.generate", "text_model, 'a', { max_tokens = 2, stop = { 'b' }, logit_bias = { 2 }, logprobs = 1, "
  .. "min_p = 0.5, repetition_penalty = 2, choices = 2, seed = 1, graph = false }", copy(SLOW))
call("Model.chat", "text_model, { { role = 'user', content = 'a' } }, { max_tokens = 2, template = '{{ 1 }}' }",
  copy(SLOW))
call("Model.has_chat_template", "text_model")
call("Model.score", "text_model, { 'a', { 4 } }, { 'b', { 5, 6 } }, {}", copy(SLOW))
call("Model.compare", "model, { logits = activations }, { 1, 2 }, { points = { 'logits' } }", copy(SLOW))
call("Model.scheduler", "model, { max_sequences = 2, cache_bytes = 2 ^ 16 }", copy(SLOW))
call("Scheduler.submit", "scheduler, 'a', { max_tokens = 2, on_token = fn }", copy(SLOW))
call("Scheduler.poll", "scheduler", { slow = true, varies = true })
call("Scheduler.run", "scheduler", copy(SLOW))
call("Scheduler.stats", "scheduler", { slow = true, varies = true })
call("Scheduler.free", "scheduler", copy(SLOW))
call("Request.read", "request, 1", { slow = true, varies = true })
call("Request.cancel", "request", copy(SLOW))
call("Request.await", "request", { slow = true, varies = true })
call("Cache.layer", "cache, 1")
call("Cache.fork", "cache, { 1 }")
call("Cache.reorder", "cache, { 1, 0 }", { stepwise = true })
call("Cache.reorder", "cache, { 1 }")
call("Cache.truncate", "cache, { 1, 0 }")
call("models.architectures.llama", "checkpoint", copy(SLOW))
call("models.architectures.gpt2", "gpt2_checkpoint", copy(SLOW))
for family in words("gemma2 gemma3 gemma3_text gpt_neox mistral mixtral phi3 qwen2 qwen3 qwen3_moe") do
  call("models.architectures." .. family, family .. "_checkpoint", copy(SLOW, true))
end
call("nn.linear", "checkpoint, 'model.layers.0.mlp.up_proj', 32, 40, {}", copy(SLOW, true))
call("nn.rms_norm", "checkpoint, 'model.norm', {}", copy(SLOW))
call("nn.layer_norm", "gpt_neox_checkpoint, 'gpt_neox.final_layer_norm', {}", copy(SLOW, true))
call("nn.attention", "mistral_checkpoint, 'model.layers.0.self_attn', {}", copy(SLOW))
call("nn.mlp", "mistral_checkpoint, 'model.layers.0.mlp', {}", copy(SLOW, true))
call("nn.gated_mlp", "mistral_checkpoint, 'model.layers.0.mlp', {}", copy(SLOW, true))
call("nn.experts", "qwen3_moe_checkpoint, 'model.layers.0.mlp', { inner = 8 }", copy(SLOW))
call("nn.block", "{ attention_norm = fn, attention = fn, mlp_norm = fn, mlp = fn }")
call("nn.rope", "phi3_checkpoint, { partial = 1 }")
call("nn.windows", "mistral_checkpoint, true")
call("nn.sizes", "checkpoint")
call("nn.decoder", "mistral_checkpoint, function() return fn end, {}", copy(SLOW))
call("Checkpoint.count", "checkpoint, 'absent', 0")
call("Checkpoint.list", "checkpoint, 'architectures'")
call("Checkpoint.object", "checkpoint, 'rope_parameters'")
call("Checkpoint.is_set", "checkpoint, 'head_dim'")
call("Checkpoint.select_part", "gemma3_checkpoint, 'text_config', 'language_model.'")
call("Checkpoint.size", "checkpoint, 'absent', 2")
call("Checkpoint.number", "checkpoint, 'absent', 0.5")
call("Checkpoint.epsilon", "checkpoint, 'absent', 0.5")
call("Checkpoint.flag", "checkpoint, 'absent', true")
call("Checkpoint.activation", "checkpoint, 'absent', 'relu'")
call("Checkpoint.rope_frequencies", "checkpoint, 8")
call("Checkpoint.rope_context", "checkpoint")
call("Checkpoint.set_defaults", "checkpoint, {}")
call("Checkpoint.refuse_windows", "checkpoint, 8, 'full_attention'")
call("Checkpoint.refuse", "checkpoint, 'a setting', false", { anything = "3" })
call("Checkpoint.has", "checkpoint, 'model.norm.weight'", copy(SLOW))
call("Checkpoint.tensor", "checkpoint, 'model.norm.weight', { 32 }", copy(SLOW))
call("Checkpoint.embeddings", "checkpoint, 'model.embed_tokens.weight', { 300, 32 }, true, 'head'", copy(SLOW))
call("Checkpoint.linear", "checkpoint, 32, { { 'model.layers.0.mlp.up_proj', 40 } }, {}", copy(SLOW))
call("Checkpoint.linear", "gpt2_checkpoint, 24, { { 'transformer.h.0.attn.c_proj', 24 } }, { transposed = true }",
  copy(SLOW))
call("Pass.attend", "pass, tokens, tokens, tokens, 0.5")
call("Pass.attend", "pass, tokens, tokens, tokens, { scale = 0.5 }")
call("Pass.once", "pass, fn")
call("Pass.hook", "pass, 'point', x")

-- What the types share

--- An object of each type, by its name in a world.
calls.SAMPLES = {
  CompiledFunction = "compiled", QuantizedArray = "quantized",
  DeviceArray = "x", HostArray = "host x", Stream = "stream", Event = "event", GemmPlan = "plan", Index = "index",
  Graph = "graph", Foreign = "foreign", ForeignState = "state", Device = "device", Tokenizer = "tokenizer",
  Decoder = "decoder", Kernel = kernels.can_compile and "kernel" or nil,
}

--- The same for the results that are tables with a `__tostring`.
calls.REPORTS = {
  Profile = "profile", Timing = "timing", MemoryReport = "report", Divergence = "divergence", Info = "info",
}

local ARRAY_PROPERTIES = "ptr nbytes allocated_nbytes shape strides dtype device ndim size T"
local PROPERTIES = {
  CompiledFunction = "", QuantizedArray = "shape ndim size nbytes format dtype device layout",
  DeviceArray = ARRAY_PROPERTIES, HostArray = ARRAY_PROPERTIES,
  Stream = "ptr fd name batch_invariant inserted_waits device",
  Event = "fd device", GemmPlan = "device", Index = "device length", Graph = "device", Foreign = "name",
  ForeignState = "ptr device", Device = "kind index name", Kernel = "name log cached device",
  Tokenizer = "size special_tokens folder", Decoder = "",
}

local type_names = {}
for type_name in pairs(calls.SAMPLES) do
  type_names[#type_names + 1] = type_name
end
table.sort(type_names)

for _, type_name in ipairs(type_names) do
  local self, prefix = ("w[%q]"):format(calls.SAMPLES[type_name]), type_name .. "."
  local alike = type_name ~= "DeviceArray" and type_name ~= "Tokenizer"
  for property in words(PROPERTIES[type_name]) do
    call(prefix .. property, self, {
      anything = type_name == "Tokenizer" and "1 2" or nil, -- its only way in is `__index`
      variadic = type_name == "Tokenizer",
      varies = true,
    })
  end
  call(prefix .. "__index", self .. ", 'missing'", { anything = "1 2", variadic = true, alike = alike })
  call(prefix .. "__newindex", self .. ", 'device', 1", { refused = true, alike = alike })
  call(prefix .. "__tostring", self, { varies = true, variadic = true, alike = alike })
  call(prefix .. "__gc", self, { anything = "1", variadic = true, alike = alike })
  if type_name ~= "Device" and not type_name:find("Array") then
    call(prefix .. "free", self)
  end
end
for name in words("add sub mul div mod pow") do
  array_method("__" .. name, "x, 2", { alike = name ~= "add" or nil })
end
array_method("__unm", "x, x", { anything = "2" })
array_method("__len", "x", { refused = true })
call("Index.__len", "index, index", { anything = "2" })
for type_name, sample in pairs(calls.REPORTS) do
  call(type_name .. ".__tostring", sample, {
    anything = sample == "info" and "1" or nil,
    slow = true,
    variadic = true,
    varies = true,
  })
end
call("Model.free", "model")
call("Cache.free", "cache")

return calls

-- One pass of some positions through a network. A model's layers get it, and so need not know of caches or hooks.
local checks = require("tycho.checks")
local core = require("tycho.core")
local pattern = require("tycho.models.pattern")
local scopes = require("tycho.scopes")
local tycho = require("tycho")

--- Sequences lie side by side in a batch or, with `offsets`, end to end in a batch of one.
---@class tycho.PassFields
---@field network tycho.Network
---@field hooks? tycho.Hooks
---@field cache? tycho.Cache
---@field positions? tycho.DeviceArray {batch, tokens}
---@field slots? tycho.DeviceArray {batch * tokens}: where in the cache each token goes
---@field length? tycho.DeviceArray {sequences}: the cache's entries, with these
---@field pages? tycho.DeviceArray {sequences, pages}: where each sequence lies, if the cache gives pages for rows
---@field offsets? tycho.DeviceArray {sequences}: the token at which each sequence starts
---@field key_rows? tycho.DeviceArray {sequences, keys}: in place of a cache, the tokens of this pass that each packed
--- sequence attends to, of which `length` count
---@field totals? tycho.DeviceArray {batch, 1} or {batch, tokens}: the whole length of each token's sequence, for
--- LongRoPE. A pass of packed sequences, or of a part of a prompt, must give it

---@class tycho.Pass: tycho.PassFields
---@field layer? integer the one that is running, from 0
---@field package shared? table<function, any> the results of `once`
---@field package scope? tycho.Scope holds them
local Pass = { __name = "Pass" }
Pass.__index = Pass

---@param fields tycho.PassFields
---@return tycho.Pass
function Pass.new(fields)
  return checks.instance(fields, Pass)
end

---@param self tycho.Pass
---@param name string
---@return string
local function full_name(self, name)
  return self.layer and ("layers.%d.%s"):format(self.layer, name) or name
end

--- What the hooks make of `x`, which has been checked.
---@param self tycho.Pass
---@param name string
---@param x tycho.DeviceArray
---@return tycho.DeviceArray
local function run_hooks(self, name, x)
  return self.hooks and self.hooks:run(full_name(self, name), x) or x
end

--- The same for keys or values. A hook's array may have strides that the cache cannot take. The model's own is not
--- copied, which would keep its write to the cache from fusing.
---@param self tycho.Pass
---@param name string
---@param x tycho.DeviceArray
---@return tycho.DeviceArray
local function hook_entries(self, name, x)
  local hooked = run_hooks(self, name, x)
  return hooked == x and x or hooked:contiguous()
end

--- A named point. Returns `x`, or what a hook puts in its place.
---@param name string
---@param x tycho.DeviceArray
---@return tycho.DeviceArray
function Pass:hook(name, x, ...)
  checks.method("hook", self, Pass, 2, ...)
  checks.value("hook", "the name", name, checks.string)
  core.check_open("hook", x, "DeviceArray", "x")
  return run_hooks(self, name, x)
end

--- The result of `compute(pass)`, which runs only for the first layer that asks for it.
---@generic T
---@param compute fun(pass: tycho.Pass): T
---@return T
function Pass:once(compute, ...)
  checks.method("once", self, Pass, 1, ...)
  checks.value("once", "the function", compute, checks.callback)
  if not self.shared then
    return (compute(self))
  elseif self.shared[compute] == nil then
    self.shared[compute] = scopes.run_in(self.scope, tycho.scope, compute, self)
  end
  return self.shared[compute]
end

--- Writes the new entries into a layer's keys or values, and returns all of those.
---@private
---@param entries tycho.DeviceArray
---@param new tycho.DeviceArray
---@return tycho.DeviceArray
function Pass:remember(entries, new)
  local heads, size = entries:dim(2), entries:dim(3)
  if new:dim(2) ~= heads or new:dim(3) ~= size then
    checks.fail("argument", "attend", "layer %d gives %d KV heads of size %d, but its network declares %d of size %d",
      self.layer, new:dim(2), new:dim(3), heads, size)
  end
  local flat = { -1, heads, size }
  entries:reshape(flat):copy_indexed(new:reshape(flat), { dst_index = self.slots, unique = true })
  return entries
end

---@class tycho.AttendOptions
---@field scale? number
---@field window? integer
---@field softcap? number
---@field mask? tycho.DeviceArray
---@field sinks? tycho.DeviceArray

local ATTEND_OPTIONS = {
  mask = checks.any,
  scale = checks.number,
  sinks = checks.any,
  softcap = checks.number,
  window = checks.integer(1),
}

--- Causal attention over the cache and these positions. Takes {batch, tokens, heads, size}, and joins the heads.
---@param q tycho.DeviceArray
---@param k tycho.DeviceArray
---@param v tycho.DeviceArray
---@param given? tycho.AttendOptions|number a number is the scale
---@return tycho.DeviceArray
function Pass:attend(q, k, v, given, ...)
  checks.method("attend", self, Pass, 4, ...)
  local options = checks.options("attend", type(given) == "number" and { scale = given } or given, ATTEND_OPTIONS)
  core.check_open("attend", q, "DeviceArray", "q")
  core.check_open("attend", k, "DeviceArray", "k")
  core.check_open("attend", v, "DeviceArray", "v")
  options.causal, options.length, options.offsets, options.pages = true, self.length, self.offsets, self.pages
  q, k, v = run_hooks(self, "query", q), hook_entries(self, "key", k), hook_entries(self, "value", v)
  if self.cache then
    local keys, values = self.cache:layer(self.layer)
    k, v = self:remember(keys, k), self:remember(values, v)
  end
  local heads
  if self.hooks and self.hooks:reaches(full_name(self, "pattern")) then
    heads = pattern.apply(run_hooks(self, "pattern", pattern.compute(q, k, options)), v, options)
  elseif self.offsets then
    k, v = self.cache and k or k:select(0, 0), self.cache and v or v:select(0, 0)
    if self.key_rows then
      k, v = k:take(self.key_rows), v:take(self.key_rows)
    end
    heads = q:select(0, 0):attention(k, v, options):reshape(q.shape)
  else
    heads = q:attention(k, v, options)
  end
  return run_hooks(self, "heads", heads):contiguous():reshape({ q:dim(0), q:dim(1), -1 })
end

--- The result is never `input` itself, which belongs to the caller.
---@param self tycho.Pass
---@param input tycho.DeviceArray
---@return tycho.DeviceArray
local function embed(self, input)
  local network = self.network
  if #input.shape == 2 then
    return self:hook("embeddings", network.embed(input, self.positions))
  end
  local vectors = input:clone()
  return self:hook("embeddings", network.embed_vectors and network.embed_vectors(vectors, self.positions) or vectors)
end

---@param self tycho.Pass
---@param x tycho.DeviceArray
---@return tycho.DeviceArray
local function run_layer(self, x)
  return self:hook("output", self.network.layers[self.layer + 1](x, self))
end

---@param self tycho.Pass
---@param input tycho.DeviceArray
---@return tycho.DeviceArray
local function run_layers(self, input)
  self.shared, self.scope = {}, scopes.current()
  local x = tycho.scope(embed, self, input)
  for layer = 0, #self.network.layers - 1 do
    self.layer = layer
    local output = tycho.range("layers." .. layer, tycho.scope, run_layer, self, x)
    if output ~= x then
      x:free()
    end
    x = output
  end
  self.layer, self.shared, self.scope = nil, nil, nil
  return x
end

--- The last layer's output. Only one layer's temporaries exist at a time.
---@param input tycho.DeviceArray ids {batch, tokens}, or in their place vectors {batch, tokens, hidden}
---@return tycho.DeviceArray
function Pass:hidden(input)
  return tycho.scope(run_layers, self, input)
end

---@param network tycho.Network whose head is a function
---@param x tycho.DeviceArray
---@return tycho.DeviceArray logits float32
local function call_head(network, x)
  local logits, shape = network.head(x), x.shape
  core.check_open("head", logits, "DeviceArray", "the result of the network's head")
  shape[#shape] = network.vocabulary
  local actual, wanted = table.concat(logits.shape, ", "), table.concat(shape, ", ")
  if actual ~= wanted then
    checks.fail("argument", "head", "the network's head gives {%s}, but should give {%s}", actual, wanted)
  end
  return logits.dtype == "float32" and logits or logits:cast("float32")
end

---@param x tycho.DeviceArray the last layer's output
---@param rows? tycho.DeviceArray|integer[] only these of its `batch * tokens` rows, whose shape takes the place of
--- those two axes
---@return tycho.DeviceArray logits float32
function Pass:logits(x, rows)
  local head = self.network.head
  x = rows and x:contiguous():reshape({ -1, x:dim(-1) }):take(rows) or x
  x = self:hook("norm", self.network.norm(x))
  local logits = type(head) == "function" and call_head(self.network, x)
    or x:linear(head --[[@as tycho.DeviceArray]], nil, { out_dtype = "float32" })
  logits = self:hook("logits", logits)
  if self.hooks then
    self.hooks:check_matched()
  end
  return logits
end

return Pass

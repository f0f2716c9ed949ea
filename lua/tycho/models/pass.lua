-- One pass of some positions through a network. A model's layers get it, and so need not know of caches or hooks.
local checks = require("tycho.checks")
local core = require("tycho.core")
local tycho = require("tycho")

---@class tycho.PassFields
---@field network tycho.Network
---@field hooks? tycho.Hooks
---@field cache? tycho.Cache
---@field positions? tycho.DeviceArray {batch, tokens}
---@field slots? tycho.DeviceArray {batch * tokens}: where in the cache each token goes
---@field length? tycho.DeviceArray {batch}: the cache's entries, with these

---@class tycho.Pass: tycho.PassFields
---@field layer? integer the one that is running, from 0
local Pass = { __name = "Pass" }
Pass.__index = Pass

---@param fields tycho.PassFields
---@return tycho.Pass
function Pass.new(fields)
  return checks.instance(fields, Pass)
end

--- What the hooks make of `x`, which has been checked.
---@param self tycho.Pass
---@param name string
---@param x tycho.DeviceArray
---@return tycho.DeviceArray
local function run_hooks(self, name, x)
  if not self.hooks then
    return x
  end
  return self.hooks:run(self.layer and ("layers.%d.%s"):format(self.layer, name) or name, x)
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

--- Writes the new entries into this layer's part of the cache, and returns all of that part.
---@private
---@param all tycho.DeviceArray
---@param new tycho.DeviceArray
---@return tycho.DeviceArray
function Pass:remember(all, new)
  local entries, flat = all:select(0, self.layer), { -1, new:dim(2), new:dim(3) }
  local rows = (self.hooks and new:contiguous() or new):reshape(flat)
  entries:reshape(flat):copy_indexed(rows, { dst_index = self.slots, unique = true })
  return entries
end

--- Causal attention over the cache and these positions. Takes {batch, tokens, heads, size}, and joins the heads.
---@param q tycho.DeviceArray
---@param k tycho.DeviceArray
---@param v tycho.DeviceArray
---@param scale? number
---@return tycho.DeviceArray
function Pass:attend(q, k, v, scale, ...)
  checks.method("attend", self, Pass, 4, ...)
  core.check_open("attend", q, "DeviceArray", "q")
  core.check_open("attend", k, "DeviceArray", "k")
  core.check_open("attend", v, "DeviceArray", "v")
  checks.optional("attend", "scale", scale, checks.number)
  q, k, v = run_hooks(self, "query", q), run_hooks(self, "key", k), run_hooks(self, "value", v)
  if self.cache then
    k, v = self:remember(self.cache.keys, k), self:remember(self.cache.values, v)
  end
  local heads = run_hooks(self, "heads", q:attention(k, v, { causal = true, length = self.length, scale = scale }))
  return heads:contiguous():reshape({ q:dim(0), q:dim(1), -1 })
end

---@param self tycho.Pass
---@param ids tycho.DeviceArray
---@return tycho.DeviceArray
local function embed(self, ids)
  return self:hook("embeddings", self.network.embed(ids, self.positions))
end

---@param self tycho.Pass
---@param x tycho.DeviceArray
---@return tycho.DeviceArray
local function run_layer(self, x)
  return self:hook("output", self.network.layers[self.layer + 1](x, self))
end

--- The last layer's output. Only one layer's temporaries exist at a time.
---@param ids tycho.DeviceArray {batch, tokens}
---@return tycho.DeviceArray
function Pass:hidden(ids)
  local x = tycho.scope(embed, self, ids)
  for layer = 0, #self.network.layers - 1 do
    self.layer = layer
    local output = tycho.range("layers." .. layer, tycho.scope, run_layer, self, x)
    if output ~= x then
      x:free()
    end
    x = output
  end
  self.layer = nil
  return x
end

---@param x tycho.DeviceArray the last layer's output
---@return tycho.DeviceArray logits float32
function Pass:logits(x)
  local normed = self:hook("norm", self.network.norm(x))
  local logits = self:hook("logits", normed:matmul(self.network.head, { trans_b = true, out_dtype = "float32" }))
  if self.hooks then
    self.hooks:check_matched()
  end
  return logits
end

return Pass

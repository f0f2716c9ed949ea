-- The CPU's two attention kernels, across their blocks of 96 keys, their panels and their tiles of 128 rows.
local child = require("spec.support.child")
local expect = require("spec.support.expect")
local it_on_cpu = require("spec.support.it_on_cpu")
local tycho = require("tycho")

local KEYS, HEADS = 211, 3

--- The formula in float64, for one KV head.
local function by_formula(q, k, v, bias, sinks)
  local scores = tycho.einsum("qhd,kgd->hqk", q:cast("float64"), k:cast("float64")) * q:dim(2) ^ -0.5
  local logits = (scores / 3):tanh() * 3 + bias
  local total = logits:exp():sum({ axis = 2, keepdims = true }) + sinks:cast("float64"):exp():reshape({ HEADS, 1, 1 })
  return tycho.einsum("hqk,kgd->qhd", logits:exp() / total, v:cast("float64"))
end

describe("attention on the CPU", function()
  it_on_cpu("follows the formula with every option, and ignores hidden values that are not finite", function()
    local choices = { queries = { 1, 2, 7, 50 }, size = { 5, 72 }, dtype = { "float32", "float16", "bfloat16" } }
    expect.sweep(choices, function(case)
      local q = tycho.randn({ case.queries, HEADS, case.size }, case.dtype)
      local k, v = tycho.randn({ KEYS, 1, case.size }, case.dtype), tycho.randn({ KEYS, 1, case.size }, case.dtype)
      local mask, sinks = tycho.randn({ HEADS, case.queries, KEYS }), tycho.randn({ HEADS })
      mask:slice(2, 3, nil, 50):fill(-math.huge)
      local age = tycho.arange(KEYS - case.queries, KEYS):reshape({ -1, 1 }) - tycho.arange(KEYS)
      local bias = tycho.where(age:ge(0):logical_and(age:lt(130)), mask:cast("float64"), -math.huge)
      local options = { window = 130, softcap = 3, mask = mask, sinks = sinks }
      local got = q:attention(k, v, options)
      local worst = (got:cast("float64") - by_formula(q, k, v, bias, sinks)):abs():max():item()
      assert.is_true(worst < ({ float32 = 1e-6, float16 = 2 ^ -10, bfloat16 = 2 ^ -7 })[case.dtype], worst)

      k:slice(0, 3, nil, 50):fill(0 / 0)
      v:slice(0, 3, nil, 50):fill(math.huge)
      expect.bytes(got:bytes(), q:attention(k, v, options):bytes())
    end)
  end)

  it_on_cpu("gives the same bits on any number of threads", function()
    local source = [[
      local tycho = require("tycho")
      local k = tycho.randn({ 211, 1, 24 }, "float32", { seed = 1 })
      local v = tycho.randn({ 211, 1, 24 }, "float32", { seed = 2 })
      for _, queries in ipairs({ 1, 2, 3, 130 }) do
        local q = tycho.randn({ queries, 2, 24 }, "float32", { seed = 3 })
        io.write(q:attention(k, v):bytes(), q:attention(k, v, { window = 100 }):bytes())
      end
    ]]
    local alone = child.output(source, { OPENBLAS_NUM_THREADS = "1" })
    assert.equal(2 * 136 * 2 * 24 * 4, #alone)
    expect.bytes(alone, child.output(source, { OPENBLAS_NUM_THREADS = "3" }))
  end)
end)

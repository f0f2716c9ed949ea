-- What a model is compared with: another model, a file or a table. Each hands out one activation at a time.
local Prompts = require("tycho.models.prompts")
local checks = require("tycho.checks")
local core = require("tycho.core")
local interrupts = require("tycho.interrupts")
local pairs = require("tycho.pairs")
local tycho = require("tycho")

local references = {}

---@class tycho.Reference
---@field names string[]
---@field fetch fun(name: string): tycho.Array the result lasts until the next call, or the end of the current scope
---@field free fun()
---@field dtype? tycho.Dtype of a model

local function nothing() end

---@param path string
---@param device tycho.Device
---@return tycho.Reference
local function of_file(path, device)
  local names = {}
  for i, entry in ipairs(tycho.list_arrays(path)) do
    names[i] = entry.name or checks.fail("io", "compare", "%s holds one array, and activations need names", path)
  end
  local function fetch(name)
    return tycho.load(path, { name = name, device = device })
  end
  return { names = names, fetch = fetch, free = nothing }
end

---@param arrays table<string, tycho.Array>
---@return tycho.Reference
local function of_table(arrays)
  local names, checked = {}, {} -- a copy, since `rename` may change the caller's table
  for name, array in pairs(arrays) do
    names[#names + 1] = checks.value("compare", "the name of an activation", name, checks.string)
    core.check_open("compare", array, checks.array_class(array) or "DeviceArray", ("the activation '%s'"):format(name))
    checked[name] = array
  end
  table.sort(names)
  local function fetch(name)
    return checked[name]
  end
  return { names = names, fetch = fetch, free = nothing }
end

--- A model's file declares no points, so one token has to show them.
---@param model tycho.Model
---@return string[]
local function points_of(model)
  local names = {}
  local function note(x, name)
    names[#names + 1] = name
    x:free()
  end
  tycho.scope(function()
    model:forward({ 0 }, { hooks = { ["*"] = note } })
  end)
  return names
end

local CANCEL = {}

--- The model runs in a coroutine, which stops at each point.
---@param model tycho.Model
---@param ids integer[]
---@return tycho.Reference
local function of_model(model, ids)
  local prompts, names = Prompts.new("compare", model, ids), points_of(model)
  local function pause(x, name)
    local order = coroutine.yield(x, name)
    x:free()
    if order == CANCEL then
      error(CANCEL) -- unwinds the model's scopes
    end
  end
  local run = coroutine.create(function(order)
    if order ~= CANCEL then
      model:forward(prompts.ids[1], { hooks = { ["*"] = pause } }):free()
    end
  end)

  local function fetch(wanted)
    while coroutine.status(run) == "suspended" do
      local ok, x, name = coroutine.resume(run)
      if not ok then
        error(x, 0)
      elseif name == wanted then
        return x
      end
    end
    local message = "the two models reach '%s' in different orders; leave it out of `points`"
    return checks.fail("argument", "compare", message, wanted)
  end
  local function free()
    local _, problem = coroutine.resume(run, CANCEL)
    if interrupts.is_one(problem) then
      error(problem, 0)
    end
  end
  return { names = names, fetch = fetch, free = free, dtype = model.dtype }
end

---@param given any
---@param prompts tycho.Prompts of the model under test
---@return tycho.Reference
function references.new(given, prompts)
  local class = checks.class_of(prompts.model)
  if checks.class_of(given) == class then
    checks.open("compare", given, class)
    return of_model(given, prompts.ids[1])
  elseif type(given) == "string" then
    if core.restricted then
      checks.fail("unsupported", "compare", "a restricted state reads no files")
    end
    return of_file(given, prompts.model.device)
  elseif type(given) ~= "table" then
    core.expected("compare", "the reference", "a Model, a path or a table of arrays", given)
  end
  return of_table(given)
end

return references

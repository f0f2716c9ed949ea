-- Joining the weights of linear layers that share an input, so that they are one product.
local checks = require("tycho.checks")
local tycho = require("tycho")

local joining = {}

---@alias tycho.LinearPart { [1]: string, [2]: integer } a layer's name without ".weight", and its outputs

---@param given any
---@return tycho.LinearPart[] copy
function joining.checked_parts(given)
  local parts = {}
  for i, part in ipairs(checks.list("linear", "the parts", given, checks.table)) do
    if #checks.list("linear", "a part", part, checks.any) ~= 2 then
      checks.fail("argument", "linear", "a part must be { name, outputs }, got %d entries", #part)
    end
    parts[i] = {
      checks.value("linear", "a part's name", part[1], checks.string),
      checks.value("linear", "a part's outputs", part[2], checks.integer(0)),
    }
  end
  if #parts == 0 then
    checks.fail("argument", "linear", "there must be at least one part")
  end
  return parts
end

--- One array of the parts' rows. Their names then stand for slices of it. A tensor that the architecture has asked
--- for before is not freed.
---@param checkpoint tycho.Checkpoint
---@param parts tycho.LinearPart[]
---@param suffix string
---@param inputs? integer
---@param transposed? boolean
---@return tycho.DeviceArray
function joining.join(checkpoint, parts, suffix, inputs, transposed)
  local given, rows, spent, is_held = checkpoint.given, {}, {}, {}
  for i, part in ipairs(parts) do
    local name = part[1] .. suffix
    is_held[i] = given[name] ~= nil
    local shape = transposed and { inputs, part[2] } or { part[2], inputs }
    local tensor = checkpoint:take(name, shape, transposed or false)
    rows[i] = transposed and tensor:transpose() or tensor
    spent[#spent + 1] = not is_held[i] and tensor or nil
    spent[#spent + 1] = transposed and rows[i] or nil
  end
  if #parts == 1 and not transposed then
    return rows[1]
  end
  local origins, was_seen = checkpoint.origins, {}
  for i, part in ipairs(parts) do -- this copy follows an assignment, so its reads do not count
    was_seen[i] = origins:settle(part[1] .. suffix)
  end
  local joined, start = tycho.concat(rows), 0
  for i, part in ipairs(parts) do
    local name, slice = part[1] .. suffix, joined:slice(0, start, start + part[2])
    given[name] = { transposed and slice:transpose() or slice, unpack(is_held[i] and given[name] or {}) }
    start = start + part[2]
    if was_seen[i] then
      origins:see(name)
    end
  end
  for _, array in ipairs(spent) do
    array:free()
  end
  return joined
end

return joining

-- What a checkpoint holds that a loaded model does not follow, though it can run without it.
local generation = require("tycho.models.generation")
local printable = require("tycho.text").printable

local notices = {}

local MOST_NAMES = 8

-- Older checkpoints store these, and transformers computes them anew too.
local BUFFERS = { "%.attn%.bias$", "%.attention%.bias$", "%.masked_bias$", "%.rotary_emb%.inv_freq$" }

---@param name string
---@return boolean
local function is_buffer(name)
  for _, pattern in ipairs(BUFFERS) do
    if name:find(pattern) then
      return true
    end
  end
  return false
end

---@param folder string
---@param what string
---@param names string[]
local function notify(folder, what, names)
  if #names > 0 then
    table.sort(names)
    local more = #names > MOST_NAMES and (" and %d more"):format(#names - MOST_NAMES) or ""
    local shown = table.concat(names, ", ", 1, math.min(#names, MOST_NAMES))
    local line = ("%s: %s: %s%s"):format(folder, what, shown, more)
    io.stderr:write("tycho: notice: ", printable(line), "\n")
  end
end

--- Writes them to stderr.
---@param checkpoint tycho.Checkpoint
---@param unused string[] the tensors that the architecture did not ask for
function notices.write(checkpoint, unused)
  local tensors, settings, config = {}, {}, generation.config_of(checkpoint)
  for _, name in ipairs(unused) do
    tensors[#tensors + 1] = not is_buffer(name) and name or nil
  end
  for key, neutral in pairs(generation.UNAPPLIED) do
    local value = config[key] or neutral
    local is_empty = type(value) == "table" and next(value) == nil
    settings[#settings + 1] = value ~= neutral and not is_empty and key or nil
  end
  notify(checkpoint.folder, "the model does not use these tensors", tensors)
  notify(checkpoint.folder, "these generation settings are not implemented", settings)
end

return notices

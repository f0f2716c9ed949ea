-- The notice of a checkpoint's tensors that a loaded model does not use.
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

--- Writes it to stderr, if there are any.
---@param folder string
---@param unused string[] the tensors that the architecture did not ask for
function notices.write(folder, unused)
  local names = {}
  for _, name in ipairs(unused) do
    names[#names + 1] = not is_buffer(name) and name or nil
  end
  if #names > 0 then
    table.sort(names)
    local more = #names > MOST_NAMES and (" and %d more"):format(#names - MOST_NAMES) or ""
    local shown = table.concat(names, ", ", 1, math.min(#names, MOST_NAMES))
    local line = ("%s: the model does not use these tensors: %s%s"):format(folder, shown, more)
    io.stderr:write("tycho: notice: ", printable(line), "\n")
  end
end

return notices

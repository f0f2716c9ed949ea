-- Every public function, method, property and metamethod, found by looking into the modules and their objects.
local calls = require("spec.misuse.calls")
local tycho = require("tycho")
local world = require("spec.misuse.world")

local names = {}

-- The members of classes written in Lua that the manual does not name.
local INTERNAL = {}
for name in ([[
  Model.new Model.on Cache.new Cache.rule Cache.check_fits Cache.copy Cache.become Cache.claim Cache.check_rows
  Cache.commit Cache.known_ids Cache.position_bytes Scheduler.new Scheduler.__index Request.new Request.__index
  Cache.reorder_in_place Checkpoint.open Checkpoint.rule Checkpoint.dtype_rule Checkpoint.above_zero Checkpoint.fail
  Checkpoint.has_file Checkpoint.setting Checkpoint.tensors Checkpoint.head_size Checkpoint.eos Checkpoint.finish
  Pass.new Pass.remember Pass.hidden Pass.logits Checkpoint.take Checkpoint.folder_rule
  Checkpoint.logged Loading.start
]]):gmatch("%S+") do
  INTERNAL[name] = true
end

local function add_all(prefix, members)
  for key, member in pairs(members) do
    local name = prefix .. "." .. key
    if type(member) == "function" and not INTERNAL[name] then
      names[name] = member
    end
  end
end

add_all("tycho", tycho)
add_all("tycho.memory", tycho.memory)
add_all("tycho.DeviceArray", tycho.DeviceArray)
names["tycho.DeviceArray"] = tycho.DeviceArray
for _, module in ipairs({ "hub", "json", "models", "nn", "tokenizer" }) do
  add_all(module, require("tycho." .. module))
end

-- A handle's `__index` keeps its methods and properties in upvalues.
local w = world.new()
for type_name, sample in pairs(calls.SAMPLES) do
  local metatable = debug.getmetatable(w[sample])
  add_all(type_name, metatable)
  for i = 1, debug.getinfo(metatable.__index, "u").nups do
    local upvalue, members = debug.getupvalue(metatable.__index, i)
    add_all(type_name, upvalue ~= "fallbacks" and members or {})
  end
end
local find_member = debug.getmetatable(w.tokenizer).__index
for property in ("size special_tokens folder"):gmatch("%S+") do
  names["Tokenizer." .. property] = function(self, ...)
    return find_member(self, property, ...)
  end
end
names["Tokenizer.apply_chat_template"] = w.tokenizer.apply_chat_template

add_all("Wrapper", debug.getmetatable(w.wrapper).__index)
add_all("Model", getmetatable(w.model))
add_all("Loading", getmetatable(w.loading))
add_all("Cache", getmetatable(w.cache))
add_all("Scheduler", getmetatable(w.scheduler))
add_all("Request", getmetatable(w.request))
add_all("Checkpoint", getmetatable(w.checkpoint))
add_all("Pass", getmetatable(w.pass))
add_all("models.architectures", require("tycho.models").architectures)
for type_name, sample in pairs(calls.REPORTS) do
  add_all(type_name, getmetatable(w[sample]))
end
world.close(w)

return names

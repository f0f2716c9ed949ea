-- What the rows of one shape and mix of types share: a GGUF file of random weights, and the model loaded from it.
local llama_cpp = require("llama_cpp")
local models = require("tycho.models")
local random_gguf = require("gguf.random")
local tycho = require("tycho")

---@class bench.QuantizedSubject
---@field bench string the folder of the benchmarks
---@field shape string the folder with config.json
---@field private mix string?
---@field private kept string? the path of a file that stays
---@field private no_peers boolean?
---@field private path string?
---@field private loaded tycho.Model?
local Subject = {}
Subject.__index = Subject

--- The file is written at its first use.
---@return string path
function Subject:file()
  if not self.path then
    local existing = self.kept and io.open(self.kept)
    self.path = self.kept or os.tmpname()
    if existing then
      existing:close()
    else
      assert(os.rename(random_gguf(self.shape, self.mix, self.path .. ".part"), self.path)) -- only a whole one stays
    end
  end
  return self.path
end

---@return tycho.Model
function Subject:model()
  self.loaded = self.loaded or models.load(self:file())
  return self.loaded
end

--- Gives the model's memory back to the driver.
function Subject:unload()
  if self.loaded then
    self.loaded:free()
    self.loaded = nil
  end
  collectgarbage()
  tycho.memory.trim()
end

---@param program string
---@return boolean
function Subject:has_peer(program)
  return not self.no_peers and llama_cpp.has(program)
end

function Subject:close()
  self:unload()
  if self.path and not self.kept then
    os.remove(self.path)
  end
end

---@param bench string
---@param shape string a folder of bench/shapes
---@param mix string?
---@param options { files: string?, no_peers: boolean? }
---@return bench.QuantizedSubject
local function subject_of(bench, shape, mix, options)
  local kept = options.files and mix and ("%s/%s-%s.gguf"):format(options.files, shape:match("[^-]+$"), mix)
  local subject = { bench = bench, shape = bench .. "/shapes/" .. shape, mix = mix, kept = kept }
  subject.no_peers = options.no_peers
  return setmetatable(subject, Subject)
end

return subject_of

-- `tycho.info`: what is installed, and what is missing.
local checks = require("tycho.checks")
local core = require("tycho.core")

local ipairs, jit, setmetatable = ipairs, jit, setmetatable

---@class tycho.DeviceInfo
---@field id string such as "cuda:0"
---@field name string the model
---@field memory? integer bytes
---@field capability? number of a GPU, such as 8.9

---@class tycho.Info
---@field versions table<string, string> of Tycho, LuaJIT and the libraries that were found
---@field devices tycho.DeviceInfo[] the GPUs, then the CPU
---@field default_device? string
---@field problems table<string, string> why `gpu`, `default_device` or a library is missing

---@param device tycho.DeviceInfo
---@return string
local function describe(device)
  local memory = device.memory and (", %.1f GiB"):format(device.memory / 2 ^ 30) or ""
  local capability = device.capability and (", compute capability %.1f"):format(device.capability) or ""
  return device.name .. memory .. capability
end

--- Versions, devices, and why a GPU was not found. It loads CUDA's libraries, but opens no GPU.
---@return tycho.Info
local function info(...)
  checks.no_more("info", 0, ...)
  local libraries, devices, gpu, default = core.survey()
  local result, text = { versions = {}, devices = devices, default_device = default.id, problems = {} }, ""

  local function add_line(title, value)
    text = text .. ("\n%-15s %s"):format(title, value)
  end
  local function add_version(name, version, problem)
    result.versions[name], result.problems[name] = version, problem
    add_line(name, version or problem or "unknown")
  end

  add_version("tycho", core.api.version)
  add_version("luajit", jit and jit.version:match("%d.*"))
  for _, library in ipairs(libraries) do
    add_version(library.name, library.version, library.problem)
  end
  result.problems.gpu, result.problems.default_device = gpu.problem, default.problem
  if gpu.problem then
    add_line("gpu", gpu.problem)
  end
  for _, device in ipairs(devices) do
    add_line(device.id, describe(device))
  end
  add_line("default_device", default.id or default.problem)

  return setmetatable(result, {
    __tostring = function()
      return text:sub(2)
    end,
  })
end

return info

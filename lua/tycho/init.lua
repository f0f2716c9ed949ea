-- Tycho: a GPU toolkit for LuaJIT. This file joins the C module and the parts that are written in Lua.
--
-- Those keep the globals that they use in locals, because a host may take them away once Tycho is open.
local bench = require("tycho.bench")
local capture = require("tycho.capture")
local compile = require("tycho.compile")
local core = require("tycho.core")
local info = require("tycho.info")
local pairs = require("tycho.pairs")
local profile = require("tycho.profile")
local ranges = require("tycho.profile.ranges")
local report = require("tycho.report")
local scopes = require("tycho.scopes")
local waiting = require("tycho.waiting")

-- Loading the FFI would put it in `package.loaded`, where a restricted script could find it.
local cdata = not core.restricted and pcall(require, "ffi") and require("tycho.cdata") or {}
local wrapper = not core.restricted and require("tycho.wrapper") or {}

core.setup(cdata.inspect)
require("tycho.array") -- adds to `core.api` and `core.methods`

core.methods.Device.use = scopes.use_device
core.methods.Stream.use = scopes.use_stream
core.methods.Stream.await = waiting.await_stream
core.methods.Event.await = waiting.await_event
core.methods.GemmPlan.bind = capture.bind
core.methods.HostArray.data = cdata.host_pointer
core.api.memory.report = report

local new_device_array = core.DeviceArray

---@class tycho: tycho.Api
local tycho = {
  DeviceArray = setmetatable({ raw = core.raw }, {
    __call = function(_, ...)
      return new_device_array(...)
    end,
  }),
  bench = bench,
  capture = capture.capture,
  compile = compile,
  info = info,
  profile = profile,
  range = ranges.range,
  scope = scopes.scope,
  with = scopes.with,
  wrapper = wrapper.get,
  MemcpyKind = wrapper.MemcpyKind,
}

for name, value in pairs(core.api) do
  tycho[name] = value
end

return tycho

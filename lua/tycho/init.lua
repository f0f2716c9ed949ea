-- Tycho: a GPU toolkit for LuaJIT. This file joins the C module and the parts that are written in Lua.
local capture = require("tycho.capture")
local cdata = require("tycho.cdata")
local core = require("tycho.core")
local scopes = require("tycho.scopes")
local waiting = require("tycho.waiting")
local wrapper = require("tycho.wrapper")

core.setup(cdata.inspect, (debug.getinfo(1, "S").source:gsub("init%.lua$", "")))

core.methods.Device.use = scopes.use_device
core.methods.Stream.use = scopes.use_stream
core.methods.Stream.await = waiting.await_stream
core.methods.Event.await = waiting.await_event
core.methods.GemmPlan.bind = capture.bind
core.methods.HostArray.data = cdata.host_pointer

local new_device_array = core.DeviceArray

---@class tycho: tycho.Api
local tycho = {
  DeviceArray = setmetatable({ raw = core.raw }, {
    __call = function(_, ...)
      return new_device_array(...)
    end,
  }),
  capture = capture.capture,
  scope = scopes.scope,
  with = scopes.with,
  wrapper = wrapper.get,
  MemcpyKind = wrapper.MemcpyKind,
}

for name, value in pairs(core.api) do
  tycho[name] = value
end

return tycho

-- `tycho.profile`: what was queued, when it ran, and who waited for whom.
local checks = require("tycho.checks")
local core = require("tycho.core")
local next = require("tycho.next")
local ranges = require("tycho.profile.ranges")
local scopes = require("tycho.scopes")
local summary = require("tycho.profile.summary")
local survey_streams = require("tycho.profile.streams")
local svg = require("tycho.profile.svg")
local trace = require("tycho.profile.trace")

local ipairs = ipairs

-- The methods that give the text for each ending of a path.
local FORMATS = { json = "trace", svg = "svg" }

--- A stretch of time, in milliseconds since the profile began.
---@class tycho.Span
---@field start_ms number
---@field duration_ms number

---@class tycho.CallSpan: tycho.Span
---@field range? tycho.Range the innermost one around its call
---@field call? string the function that was called
---@field source? string such as "script.lua:12"

---@class tycho.Operation: tycho.CallSpan
---@field name string
---@field stream tycho.ProfiledStream
---@field queued_ms number
---@field inputs tycho.Form[]
---@field outputs tycho.Form[]

---@class tycho.Wait: tycho.CallSpan
---@field stream tycho.ProfiledStream
---@field queued_ms number
---@field inserted boolean by Tycho, and not by `stream:wait`
---@field awaited_stream? tycho.ProfiledStream
---@field awaited? tycho.Operation

---@class tycho.Block: tycho.CallSpan
---@field reason "wait"|"allocate"|"trim"
---@field awaited_stream? tycho.ProfiledStream
---@field awaited? tycho.Operation

---@class tycho.Profile
---@field operations tycho.Operation[]
---@field waits tycho.Wait[] of streams
---@field blocks tycho.Block[] of the host
---@field ranges tycho.Range[]
---@field streams tycho.ProfiledStream[]
---@field wall_ms number from the start until `fn` had returned and its work was done
---@field busy_ms number in which any stream ran an operation
---@field overlap number the share of that in which several did, from 0 to 1
---@field blocked_ms number
---@field dropped integer the spans past the limit
local Profile = { __name = "Profile" }
Profile.__index = Profile

---@return string
function Profile:__tostring()
  checks.open("tostring", self, Profile)
  return summary(self)
end

--- The profile as JSON in Chrome's trace format, which Perfetto opens.
---@return string
function Profile:trace(...)
  checks.method("trace", self, Profile, 0, ...)
  return trace(self)
end

--- The timeline as a picture.
---@return string
function Profile:svg(...)
  checks.method("svg", self, Profile, 0, ...)
  return svg(self)
end

--- Writes the trace to a .json file, or the timeline to an .svg one.
---@param path string
function Profile:save(path, ...)
  checks.method("save", self, Profile, 1, ...)
  local extension = checks.value("save", "the path", path, checks.string):lower():match("^%Z*%.(%a+)$")
  if not FORMATS[extension] then
    checks.fail("argument", "save", "the path must end in .json or .svg, got '%s'", path)
  elseif core.restricted then
    checks.fail("unsupported", "save", "this Lua state may not write files")
  end
  core.save_text(path, Profile[FORMATS[extension]](self))
end

---@param body function
---@return tycho.Profile?, any
local function record(body)
  local collection = ranges.collection()
  local recording, problem = core.record(function()
    ranges.collect(collection, body)
  end)
  if not recording then
    return nil, problem
  end
  survey_streams(recording)
  ranges.attach(collection, recording)
  recording.blocked_ms, recording.clock_ms = 0, nil
  for _, block in ipairs(recording.blocks) do
    recording.blocked_ms = recording.blocked_ms + block.duration_ms
  end
  return checks.instance(recording, Profile)
end

--- Calls `fn` once, and records the work that it queues. Blocks before and after.
---@param fn function
---@return tycho.Profile profile
---@return any ... what `fn` returns
local function profile(fn, ...)
  checks.libraries("profile")
  scopes.check_callable("profile", fn)
  if next({ ... }) then
    checks.fail("argument", "profile", "it passes no arguments to fn; wrap the call in a function")
  end
  return scopes.enclose("profile", record, fn)
end

return profile

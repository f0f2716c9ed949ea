-- What the specs of profiles share.
local tycho = require("tycho")

local profiles = {}

function profiles.column(list, key)
  local values = {}
  for i, entry in ipairs(list) do
    values[i] = entry[key] == nil and "nil" or entry[key]
  end
  return values
end

--- The caller's position, that many lines further on.
function profiles.here(offset)
  local caller = debug.getinfo(2, "Sl")
  return caller.short_src .. ":" .. caller.currentline + (offset or 0)
end

--- A first run takes care of what is done on first use, such as growing the pool.
function profiles.warm(fn)
  tycho.scope(fn)
  return (tycho.profile(function()
    tycho.scope(fn)
  end))
end

function profiles.stop_of(span)
  return span.start_ms + span.duration_ms
end

--- On the stream, or without one on the host.
function profiles.sleep(ms, stream)
  tycho.with(tycho.foreign({ name = "usleep", signature = "int(unsigned)" }), function(usleep)
    if stream then
      stream:use(usleep.enqueue, usleep, ms * 1000)
    else
      usleep(ms * 1000)
    end
  end)
end

return profiles

-- What is different in nginx's Lua module, imitated in a process of its own.
local child = require("spec.support.child")

local NGINX = [[
  local sleeps = 0
  ngx = { sleep = function() sleeps = sleeps + 1 end }
  coroutine.isyieldable = nil
  local probe, tycho = require("tycho_probe"), require("tycho")
  local stream = tycho.Stream({ device = "cpu" })
]]

describe("in nginx", function()
  it("await blocks where it cannot yield", function()
    assert.equal("true 0", child.output(NGINX .. [[
      probe.hold(stream, 20)
      stream:await()
      io.write(tostring(stream:query()), " ", sleeps)
    ]]))
  end)

  it("await lets the worker serve other requests, and yields also in a phase that cannot sleep", function()
    assert.equal("true true 1 done", child.output(NGINX .. [[
      local open = probe.hold(stream, 60000)
      local task = coroutine.wrap(function() stream:await() return "done" end)
      io.write(tostring(task() == stream), " ")
      ngx.sleep = function() error("API disabled in the context of log_by_lua*") end
      io.write(tostring(task() == stream), " ", sleeps, " ")
      open()
      stream:synchronize()
      io.write(task())
    ]]))
  end)

  -- ngx.exit never returns. nginx then empties the request's coroutine, and gives it to the next request.
  it("a request does not inherit the stream and scope of one that ended inside them", function()
    assert.equal("", child.output(NGINX .. [[
      local function is_in_use() return tycho.current_stream({ device = "cpu" }) == stream end
      for _, next_request in ipairs({ is_in_use, function() return tycho.scope(is_in_use) end }) do
        coroutine.wrap(function()
          local context, frame, scope = require("tycho.core").context()
          stream:use(tycho.scope, function()
            assert(is_in_use())
            frame, scope = context[1], context[2]
          end)
          context[1], context[2] = frame, scope
          context = nil
          assert(not next_request())
          local x = tycho.zeros(1, { device = "cpu" })
          assert(not scope[x])
        end)()
      end
    ]]))
  end)
end)

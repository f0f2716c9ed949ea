-- The arrays of one run of some layers. Two worlds start alike, so that a graph can be compared with plain calls.
local assert = require("luassert")
local tycho = require("tycho")

local World = {}
World.__index = World

function World.new(dtype)
  return setmetatable({ dtype = dtype, arrays = {} }, World)
end

function World:keep(array)
  self.arrays[#self.arrays + 1] = array
  return array
end

function World:values(...)
  return self:keep(tycho.randn({ ... }, self.dtype, { seed = #self.arrays }))
end

function World:linear(inputs, outputs, biased)
  local weight = self:values(outputs, inputs)
  weight:mul(inputs ^ -0.5, { out = weight })
  local bias = biased and self:values(outputs) or nil
  return function(x, out, c)
    return x:matmul(weight, { trans_b = true, bias = bias, out = out, c = c })
  end
end

function World:norm(width, centered)
  local weight, bias = self:values(width), self:values(width)
  return function(x, out)
    return centered and x:layer_norm(weight, bias, { out = out }) or x:rms_norm(weight, { out = out })
  end
end

-- `build(world)` returns a step, which keeps in the world what it wants compared. Returns the number of
-- kernels in its graph.
function World.same_as_eager(dtype, build)
  return tycho.scope(function()
    local eager = World.new(dtype)
    local replayed = World.new(dtype)
    local step, graph = build(eager), tycho.capture(build(replayed))
    local lasting = #eager.arrays
    for launch = 1, 2 do
      eager.arrays = { unpack(eager.arrays, 1, lasting) }
      step()
      graph()
      assert.equal(#eager.arrays, #replayed.arrays)
      for i, array in ipairs(eager.arrays) do
        assert(array:bytes() == replayed.arrays[i]:bytes(), ("array %d differs in launch %d"):format(i, launch))
      end
    end
    return graph:info().kernels
  end)
end

return World

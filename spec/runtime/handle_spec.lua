local refused = require("spec.support.expect").refused
local tycho = require("tycho")

local function new_plan()
  return tycho.GemmPlan({ m = 1, n = 1, k = 1 })
end

local ARRAY_METHODS = {
  bytes = {},
  argmax = {},
  cast = { "int32" },
  clone = {},
  contiguous = {},
  copy_from = { { 1 } },
  dim = { 0 },
  fill = { 1 },
  host = {},
  item = {},
  keep = {},
  permute = { { 0, 1 } },
  reshape = { 1 },
  select = { 0, 0 },
  slice = { 0, 0 },
  table = {},
  to = { "cpu" },
  transpose = {},
  view = {},
}

-- How to make each type, and some arguments for its methods.
local TYPES = {
  {
    name = "DeviceArray",
    methods = ARRAY_METHODS,
    make = function()
      return tycho.DeviceArray({ 1, 1 })
    end,
  },
  {
    name = "HostArray",
    methods = setmetatable({ data = {} }, { __index = ARRAY_METHODS }),
    make = function()
      return tycho.HostArray({ 1, 1 })
    end,
  },
  { name = "Stream", make = tycho.Stream, methods = { synchronize = {}, query = {}, await = {}, use = { print } } },
  { name = "Event", make = tycho.Event, methods = { record = {}, synchronize = {}, query = {}, await = {} } },
  { name = "GemmPlan", make = new_plan, methods = { run = {}, info = {}, algorithms = {}, set_algorithm = {} } },
}

local function live_objects()
  return tycho.memory.stats().live_objects
end

for _, case in ipairs(TYPES) do
  describe("a " .. case.name, function()
    it("is a userdata that the collector releases", function()
      local before, box = live_objects(), { case.make() }
      assert.equal("userdata", type(box[1]))
      assert.equal(before + 1, live_objects())
      box[1] = nil
      collectgarbage()
      assert.equal(before, live_objects())
    end)

    it("can be freed twice, and still shows its properties", function()
      local before, object = live_objects(), case.make()
      object:free()
      object:free()
      assert.equal(before, live_objects())
      assert.equal(tycho.device(), object.device)
      assert.matches(case.name .. "(freed)", tostring(object), 1, true)
    end)

    it("refuses its methods once it is freed", function()
      local object = case.make()
      object:free()
      local inherited = getmetatable(case.methods)
      for _, methods in ipairs({ case.methods, inherited and inherited.__index }) do
        for name, arguments in pairs(methods) do
          refused("argument", "freed " .. case.name, object[name], object, unpack(arguments))
        end
      end
    end)

    it("refuses an assignment", function()
      refused("argument", "cannot assign to device", function()
        case.make().device = "cpu"
      end)
    end)
  end)
end

describe("a freed object", function()
  it("is refused as any argument", function()
    local x, plan, stream, event = tycho.zeros({ 1, 1 }), new_plan(), tycho.Stream(), tycho.Event():record()
    local dead = { array = tycho.zeros({ 1, 1 }), stream = tycho.Stream(), event = tycho.Event() }
    for _, object in pairs(dead) do
      object:free()
    end
    for _, call in ipairs({
      { x.copy_from, x, dead.array },
      { x.copy_to, x, dead.array },
      { x.copy_from, x, x, dead.stream },
      { x.clone, x, { out = dead.array } },
      { plan.run, plan, x, dead.array },
      { plan.run, plan, x, x, { c = dead.array } },
      { tycho.matmul, x, x, { bias = dead.array } },
      { tycho.DeviceView, x.ptr, 1, "float32", { owner = dead.array } },
      { tycho.zeros, 1, { stream = dead.stream } },
      { stream.wait, stream, dead.event },
      { stream.wait, stream, dead.stream },
      { event.record, event, dead.stream },
      { event.elapsed_ms, event, dead.event },
    }) do
      refused("argument", "freed", unpack(call))
    end
  end)
end)

describe("the other objects", function()
  it("are userdata too", function()
    local x = tycho.zeros(2)
    for _, object in ipairs({ tycho.device(), tycho.wrapper(), x:view(), x:slice(0, 1), tycho.current_stream() }) do
      assert.equal("userdata", type(object))
    end
  end)
end)

describe("a habit from another library gets advice:", function()
  it("a method without its colon", function()
    refused("argument", "with a colon", tycho.zeros(2).cast, "int32")
    refused("argument", "with a colon", tycho.zeros(2).fill, 1)
  end)

  it("a shape as separate arguments", function()
    local x = tycho.zeros(6)
    refused("argument", "at most 1 arguments, got 2; a shape, axes or options go in one table", x.reshape, x, 3, 2)
  end)

  it("brackets and #", function()
    local x = tycho.zeros(2)
    refused("argument", "`x:at(...)`", function()
      return x[0]
    end)
    refused("argument", "`dim(0)`", function()
      return #x
    end)
  end)

  it("a 64-bit cdata as a position", function()
    local x = tycho.zeros(2)
    refused("argument", "`tonumber`", x.select, x, 0, 1LL)
  end)
end)

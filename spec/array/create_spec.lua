local expect = require("spec.support.expect")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local refused = expect.refused

describe("a new array", function()
  it("is one float32 by default", function()
    local x = tycho.DeviceArray()
    assert.same({ {}, {}, "float32", 4 }, { x.shape, x.strides, x.dtype, x.nbytes })
    assert.equal(tycho.device(), x.device)
    assert.equal("userdata", type(x))
  end)

  it("is row-major, in every dtype", function()
    expect.sweep({ dtype = reference.dtypes, type = { "DeviceArray", "HostArray" } }, function(case)
      local x, nbytes = tycho[case.type]({ 2, 3, 4 }, case.dtype), 24 * reference.formats[case.dtype].size
      assert.same({ { 2, 3, 4 }, { 12, 4, 1 }, case.dtype }, { x.shape, x.strides, x.dtype })
      assert.same({ nbytes, nbytes }, { x.nbytes, x.allocated_nbytes })
      assert.is_true(x.ptr > 0)
    end)
  end)

  it("takes a bare integer as a shape, and counts axes from 0 or from the end", function()
    assert.same({ 5 }, tycho.DeviceArray(5).shape)
    local x = tycho.DeviceArray({ 2, 3, 4 })
    assert.same({ 2, 4, 4, 2 }, { x:dim(0), x:dim(2), x:dim(-1), x:dim(-3) })
    refused("argument", "axis 3", x.dim, x, 3)
    refused("argument", "axis -4", x.dim, x, -4)
  end)

  it("allocates nothing when it is empty", function()
    local before = tycho.memory.stats().in_use
    local x = tycho.zeros({ 2, 0, 3 })
    assert.same({ 0, 0, 0, before }, { x.ptr, x.nbytes, x.allocated_nbytes, tycho.memory.stats().in_use })
    assert.same({ {}, {} }, x:clone():table())
    assert.equal("", x:host():bytes())
  end)

  it("comes from nested tables, a constant or a range", function()
    assert.same({ { 1, 2.5 }, { -3, 4 } }, tycho.array({ { 1, 2.5 }, { -3, 4 } }):table())
    assert.same({ {}, 7 }, { tycho.array(7).shape, tycho.array(7):item() })
    assert.same({ 2, 0 }, tycho.array({ {}, {} }).shape)
    assert.same({ true, false }, tycho.array({ true, false }, "bool"):table())
    assert.same({ { 0, 0 } }, tycho.zeros({ 1, 2 }, "int8"):table())
    assert.same({ 1.5, 1.5 }, tycho.full(2, 1.5, "bfloat16"):table())
    assert.same({ 0, 1, 2 }, tycho.arange(3):table())
    for _, x in ipairs({ tycho.array({ 1 }), tycho.zeros(1), tycho.full(1, 1), tycho.randn(1) }) do
      assert.equal("float32", x.dtype)
    end
  end)

  it("takes a last table of options, with or without a dtype before it", function()
    local cpu = { device = "cpu" }
    for _, x in ipairs({
      tycho.DeviceArray(cpu),
      tycho.DeviceArray({ 2 }, cpu),
      tycho.DeviceArray.raw(2, cpu),
      tycho.HostArray(2, "int8", cpu),
      tycho.array({ 1 }, cpu),
      tycho.zeros(2, nil, cpu),
      tycho.full(2, 1, cpu),
      tycho.arange(2, "int8", { device = tycho.device("cpu") }),
      tycho.randn(2, cpu),
    }) do
      assert.equal("cpu", x.device.kind)
    end
  end)

  it("refuses a shape that is no list of sizes, or too large", function()
    local shapes = {
      { -1 }, { 1.5 }, { 0 / 0 }, { "12" }, { math.huge }, { true }, -1, 1.5, "12",
      { 2, 2, 5, 5581, 8681, 49477, 384773 }, { 2 ^ 32, 2 ^ 32 }, { 0, 2 ^ 53, 2 ^ 53 },
      { 1, 1, 1, 1, 1, 1, 1, 1, 1 },
    }
    expect.sweep({ shape = shapes, call = { "DeviceArray", "HostArray", "zeros", "randn", "arange" } }, function(case)
      refused("argument", case.call, tycho[case.call], case.shape)
    end)
    refused("argument", "holes", tycho.zeros, { 1, nil, 3 })
    for byte = ("a"):byte(), ("z"):byte() do -- the keys' order follows their hashes
      local key = string.char(byte)
      refused("argument", "named keys", tycho.zeros, { [1] = 2, [key] = 1 })
      refused("argument", "named keys", tycho.zeros, { [key] = 1, [2] = 3, [1] = 2 })
    end
  end)

  it("refuses tables that are ragged or hold something else, and says where", function()
    refused("argument", "values[2] must have 2 entries", tycho.array, { { 1, 2 }, { 3 } })
    refused("argument", "values[2] must be a table", tycho.array, { { 1 }, 2 })
    refused("argument", "values[1][2] must be a number", tycho.array, { { 1, "2" } })
    refused("argument", "values[2]", tycho.array, { 1, 128 }, "int8")
    refused("argument", "values[1]", tycho.array, { 0.5 }, "int32")
    refused("argument", "named keys", tycho.array, { [0] = 1, 2 })
    local endless = {}
    endless[1] = endless
    refused("argument", "8 deep", tycho.array, endless)
  end)
end)

describe("an error", function()
  it("gives the script's line, the kind, and the expected and actual value", function()
    local environment = { tycho = tycho }
    for _, call in ipairs({ "tycho.DeviceArray({ 1.5 })", "tycho.zeros(1):slice(1.5, 0)" }) do
      local script = load("\n\nlocal x = " .. call, "@script.lua", "t", environment)
      local _, message = pcall(script)
      assert.matches("^script%.lua:3: tycho: argument: .*must be an integer, got 1%.5$", message)
    end
  end)

  it("names an unknown option or dtype", function()
    local x = tycho.zeros(2)
    local typo = { straem = tycho.current_stream() }
    for _, call in ipairs({
      { tycho.DeviceArray, 2, "int8" }, { tycho.DeviceArray.raw, 2 }, { tycho.HostArray, 2 }, { tycho.array, { 1 } },
      { tycho.zeros, 2 }, { tycho.full, 2, 1 }, { tycho.arange, 2 }, { tycho.randn, 2 },
      { tycho.DeviceView, x.ptr, 2, "int8" }, { x.fill, x, 1 }, { x.cast, x, "int8" }, { x.clone, x },
      { x.contiguous, x }, { x.to, x, "cpu" }, { x.argmax, x }, { x.resize, x, 2 }, { x.copy_from, x, x },
      { x.copy_to, x, x }, { x.host, x }, { x.table, x }, { x.bytes, x },
    }) do
      call[#call + 1] = typo
      refused("argument", "unknown option 'straem'", unpack(call))
    end
    refused("argument", "float33", tycho.zeros, 2, "float33")
    refused("argument", "at most", x.permute, x, 0, 1)
  end)
end)

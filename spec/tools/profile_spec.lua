-- What a profile records. Times are held only to bounds that a slow machine cannot break.
local callee = require("spec.extend.callee")
local expect = require("spec.support.expect")
local kernels = require("spec.extend.kernels")
local needs_gpu = require("tycho.busted").needs_gpu
local probe = require("tycho_probe")
local profiles = require("spec.tools.profiles")
local stall = require("spec.support.stall")
local tycho = require("tycho")

local column, here, sleep, stop_of = profiles.column, profiles.here, profiles.sleep, profiles.stop_of

describe("a profile's spans", function()
  it("name the script's call where that is written in Lua", function()
    local x, host = tycho.zeros(1), tycho.HostArray(1)
    local profile = tycho.profile(function()
      tycho.bench(function()
        sleep(1, tycho.current_stream())
      end, { calls = 1, samples = 1, warmup = 2 })
      probe.hold(tycho.current_stream(), 30)
      x:copy_to(host, tycho.current_stream())
      host:data()
    end)
    local calls = table.concat(column(profile.blocks, "call"), " ")
    assert.matches("^bench .*data$", calls)
    assert.not_matches("timer", calls .. table.concat(column(profile.operations, "call")))
  end)

  it("name a call through a metamethod as its errors do", function()
    local x, out = tycho.zeros(4), tycho.zeros(4)
    local graph = tycho.capture(function()
      x:fill(1)
    end)
    local profile = profiles.warm(function()
      probe.hold(tycho.current_stream(), 30)
      graph()
      callee.copy_floats(out, -x, 4)
    end)
    local calls = table.concat(column(profile.operations, "call"), ", ")
    -- On the CPU a foreign function waits for its arrays, and is no operation.
    local waited = tycho.device().kind == "cpu" and ", " .. profile.blocks[1].call or ""
    assert.matches("launch, operator %-, copy_floats$", calls .. waited)
  end)
end)

describe("a profile's operations", function()
  it("have their streams, arrays, calls and lines", function()
    local x, row, side = tycho.zeros({ 2, 3 }), tycho.zeros(3), tycho.Stream({ name = "side" })
    local first = here(2)
    local profile = profiles.warm(function()
      local sum = x + row
      sum:cast("float16", { stream = side })
    end)
    local add, cast = unpack(profile.operations)
    assert.same({ "add", "cast" }, column(profile.operations, "name"))
    assert.same({ first, here(-4) }, column(profile.operations, "source"))
    assert.same({ "operator +", "cast" }, column(profile.operations, "call"))
    assert.same({ { dtype = "float32", shape = { 2, 3 } }, { dtype = "float32", shape = { 3 } } }, add.inputs)
    assert.same({ { dtype = "float16", shape = { 2, 3 } } }, cast.outputs)
    assert.same({ add.stream, cast.stream }, profile.streams)
    assert.same({ "default", "side" }, column(profile.streams, "name"))
    assert.equal(tycho.device(), add.stream.device)
  end)

  it("are named after every function that queues one", function()
    local x, q = tycho.full({ 4, 4 }, 2), tycho.full({ 1, 1, 2, 8 }, 1)
    local mask, row = x:gt(1), tycho.zeros(4)
    local cases = {
      attention = { q, q, q },
      clamp = { x, 0, 1 },
      copy_indexed = { x:clone(), x, { src_index = tycho.Index({ 3, 2, 1, 0 }) } },
      fill = { x:clone(), 1 },
      layer_norm = { x, row, row },
      matmul = { x, x },
      randn = { 3 },
      arange = { 3 },
      rms_norm = { x, row },
      rope = { q, tycho.zeros({ 1, 1 }, "int64") },
      sample = { x, { temperature = 1 } },
      topk = { x, 2 },
      where = { mask, x, x },
    }
    for name in ("add sub mul div pow minimum maximum eq ne lt le gt ge"):gmatch("%S+") do
      cases[name] = { x, x }
    end
    local unary = "neg abs relu exp log sqrt tanh sigmoid gelu gelu_tanh silu "
    for name in (unary .. "sum mean max min argmax argmin softmax log_softmax"):gmatch("%S+") do
      cases[name] = { x }
    end
    for name, arguments in pairs(cases) do
      local profile = profiles.warm(function()
        tycho[name](unpack(arguments))
      end)
      assert.same({ name }, column(profile.operations, "name"))
      assert.is_true(#profile.operations[1].outputs > 0, name)
    end
  end)

  it("show the copies that a call makes of its own accord, and the way that each goes", function()
    local x, pinned = tycho.zeros({ 4, 6 }), tycho.HostArray({ 4, 6 })
    local profile = profiles.warm(function()
      x:copy_from(pinned, tycho.current_stream())
      x:slice(1, 0, 6, 2):rms_norm(nil)
      x:copy_to(pinned, tycho.current_stream())
    end)
    assert.same({ "upload", "copy", "rms_norm", "download" }, column(profile.operations, "name"))
    assert.same({ "copy_from", "rms_norm", "rms_norm", "copy_to" }, column(profile.operations, "call"))
  end)

  it("give a product's matrices, through a plan or not", function()
    local a, b, out = tycho.zeros({ 2, 8 }), tycho.zeros({ 8, 4 }), tycho.zeros({ 2, 4 })
    local plan = tycho.GemmPlan({ m = 2, n = 4, k = 8 })
    local profile = profiles.warm(function()
      a:matmul(b)
      plan:run(a, b, { out = out })
    end)
    assert.equal(2, #profile.operations)
    for _, product in ipairs(profile.operations) do
      assert.same({ { 2, 8 }, { 8, 4 } }, column(product.inputs, "shape"))
      assert.same({ { 2, 4 } }, column(product.outputs, "shape"))
    end
  end)

  it("hold a graph's launches, and not its capture", function()
    local x = tycho.zeros(4)
    local profile = tycho.profile(function()
      tycho.with(tycho.capture(x.fill, x, 3), function(graph)
        graph()
        graph()
      end)
    end)
    assert.same({ "graph", "graph" }, column(profile.operations, "name"))
    assert.same({ 3, 3, 3, 3 }, x:table())
  end)

  it("carry the names of users' kernels and launchers, and nest what those queue", function()
    needs_gpu()
    local kernel = kernels.make('extern "C" __global__ void f(float* x) { *x = 1; }', "void(float* x)")
    local x, y = tycho.zeros(4), tycho.zeros(4)
    local profile = profiles.warm(function()
      kernel:launch({ grid = 1, block = 1 }, x)
      callee.copy_floats(y, x, 4)
      callee.copy_product(y, 2)
    end)
    local own, copy, outer, inner = unpack(profile.operations)
    assert.same({ "f", "copy_floats", "copy_product" }, { own.name, copy.name, outer.name })
    assert.same({ {}, { { dtype = "float32", shape = { 4 } } } }, { own.inputs, own.outputs })
    assert.is_true(outer.start_ms <= inner.start_ms and stop_of(inner) <= stop_of(outer))
    assert.near(own.duration_ms + copy.duration_ms + outer.duration_ms, profile.busy_ms, 1e-6)
  end)

  it("keep their lines in a compiled loop, and when a finalizer calls Tycho meanwhile", function()
    local x, line = tycho.zeros(1), here(6)
    local profile = tycho.profile(function()
      for _ = 1, 3000 do
        getmetatable(newproxy(true)).__gc = function()
          return x.nbytes
        end
        x:neg():free()
      end
    end)
    assert.equal(3000, #profile.operations)
    for _, operation in ipairs(profile.operations) do
      assert.equal(line, operation.source)
    end
  end)
end)

describe("a profile's times", function()
  it("are the device's, one after another on a stream, and within the whole", function()
    local stream = tycho.Stream()
    local profile = tycho.profile(function()
      sleep(20, stream)
      sleep(5, stream)
    end)
    local long, short = unpack(profile.operations)
    assert.equal("usleep", long.name)
    assert.is_true(long.duration_ms > 19.9 and short.duration_ms > 4.9)
    assert.is_true(long.queued_ms <= short.queued_ms and stop_of(long) <= short.start_ms)
    -- The host's clock and the device's are matched once, which an interruption can disturb.
    assert.is_true(long.start_ms > -5 and stop_of(short) < profile.wall_ms + 5)
    assert.near(long.duration_ms + short.duration_ms, profile.streams[1].busy_ms, 1e-9)
    assert.near(profile.streams[1].busy_ms, profile.busy_ms, 1e-9)
    assert.equal(0, profile.overlap)
  end)

  it("count as overlap the time in which two streams both ran", function()
    if stall.sanitized then
      return pending("compute-sanitizer runs one thing at a time")
    end
    local held, free, x = tycho.Stream(), tycho.Stream(), tycho.zeros(2 ^ 20)
    local profile = profiles.warm(function()
      local open = probe.hold(held, 5000)
      sleep(200)
      x:exp({ out = x, stream = free })
      free:synchronize()
      sleep(20)
      open()
    end)
    local gate, exp = unpack(profile.operations)
    assert.is_true(gate.start_ms < exp.start_ms and exp.duration_ms > 0 and stop_of(exp) < stop_of(gate))
    assert.near(gate.duration_ms, profile.busy_ms, 1e-9)
    assert.near(exp.duration_ms / gate.duration_ms, profile.overlap, 1e-9)
  end)
end)

describe("a profile's waits", function()
  it("name the operation that Tycho made a stream wait for, and last until it ends", function()
    local writer, reader, x = tycho.Stream(), tycho.Stream(), tycho.zeros(8)
    local line, before = here(6), nil
    local profile = profiles.warm(function()
      before = reader.inserted_waits
      sleep(30, writer)
      x:fill(1, { stream = writer })
      tycho.zeros(8, { stream = writer })
      x:sum({ stream = reader })
    end)
    local _, fill, _, sum = unpack(profile.operations)
    local wait = profile.waits[1]
    assert.equal(reader.inserted_waits - before, #profile.waits)
    assert.same({ true, line, "sum" }, { wait.inserted, wait.source, wait.call })
    assert.is_true(wait.awaited == fill and wait.stream == sum.stream and wait.awaited_stream == fill.stream)
    assert.is_true(stop_of(fill) <= stop_of(wait) + 1e-3 and stop_of(wait) <= sum.start_ms)
    assert.same({ "stream 1", "stream 2" }, column(profile.streams, "name"))
  end)

  it("name the later operation that a wait settles for, when the stream has run far ahead", function()
    local writer, reader, x, y = tycho.Stream(), tycho.Stream(), tycho.zeros(8), tycho.zeros(8)
    local profile = profiles.warm(function()
      x:fill(1, { stream = writer })
      for _ = 1, 100 do
        y:neg({ out = y, stream = writer })
      end
      x:abs({ out = x, stream = reader })
    end)
    -- The oldest of the 64 marks that a stream keeps.
    assert.equal(profile.operations[101 - 63], profile.waits[1].awaited)
  end)

  it("do not blame a new stream for an event of one that has gone", function()
    local event, x = tycho.Event(), tycho.zeros(1)
    local profile = tycho.profile(function()
      tycho.with(tycho.Stream({ name = "gone" }), function(stream)
        x:fill(1, { stream = stream })
        event:record(stream):synchronize()
      end)
      local new = tycho.Stream({ name = "new" })
      tycho.current_stream():wait(event)
      new:synchronize()
    end)
    local awaited = profile.waits[1].awaited_stream
    assert.is_true(awaited == nil or awaited.name == "gone")
    assert.equal("new", profile.blocks[#profile.blocks].awaited_stream.name)
  end)

  it("tell the script's own from those, which they spare", function()
    local writer, reader, x, event = tycho.Stream(), tycho.Stream(), tycho.zeros(8), tycho.Event()
    local profile = profiles.warm(function()
      sleep(5, writer)
      x:fill(1, { stream = writer })
      x:neg({ out = x, stream = reader:wait(event:record(writer)) })
      x:abs({ out = x, stream = writer:wait(reader) })
    end)
    assert.same({ false, false }, column(profile.waits, "inserted"))
    assert.same({ "fill", "neg" }, column(column(profile.waits, "awaited"), "name"))
  end)
end)

describe("a profile's blocks", function()
  it("are one for each call that waits, with what it waited for", function()
    local stream, x, event, pinned = tycho.Stream(), tycho.zeros(1), tycho.Event(), tycho.HostArray(1)
    local first = here(4)
    local profile = profiles.warm(function()
      sleep(10, stream)
      x:fill(2, { stream = stream })
      x:item()
      x:copy_to(pinned, stream)
      stream:synchronize()
      event:record(stream):synchronize()
      sleep(1, stream)
      stream:query()
      tycho.device():synchronize()
    end)
    local blocks = profile.blocks
    assert.same({ "item", "synchronize", "synchronize", "synchronize" }, column(blocks, "call"))
    assert.same({ "wait", "wait", "wait", "wait" }, column(blocks, "reason"))
    assert.same({ first, "download", "download" }, { blocks[1].source, blocks[1].awaited.name, blocks[2].awaited.name })
    assert.is_nil(blocks[4].awaited_stream)
    local total = 0
    for i, block in ipairs(blocks) do
      total = total + block.duration_ms
      assert.is_true(stop_of(block) <= (blocks[i + 1] and blocks[i + 1].start_ms or profile.wall_ms))
    end
    assert.near(total, profile.blocked_ms, 1e-9)
    assert.is_true(stop_of(blocks[1]) > 10)
  end)

  it("include the pool's calls of the driver", function()
    tycho.memory.trim()
    local profile = tycho.profile(function()
      tycho.DeviceArray(2 ^ 22):free()
      tycho.memory.trim()
    end)
    assert.same({ "allocate", "trim" }, column(profile.blocks, "reason"))
  end)
end)

describe("tycho.profile", function()
  it("returns what the function returns, and records nothing before or after it", function()
    local x = tycho.zeros(2)
    local results = { tycho.profile(function() return 1, nil, 3 end) }
    x:fill(1)
    assert.same({ {}, {}, 0, 0 }, { results[1].operations, results[1].streams, results[1].busy_ms, results[1].overlap })
    assert.same({ 1, nil, 3 }, { unpack(results, 2, 4) })
  end)

  it("passes an error on, and leaves out a call that is refused", function()
    local problem, x = {}, tycho.zeros(2)
    assert.equal(problem, select(2, pcall(tycho.profile, function() error(x:fill(1) and problem) end)))
    local profile = tycho.profile(function()
      assert.is_false(pcall(x.add, x, tycho.DeviceArray(3)))
      x:fill(2)
    end)
    assert.same({ "fill" }, column(profile.operations, "name"))
  end)

  it("keeps apart streams that share a name, or that come and go", function()
    local x = tycho.zeros(1)
    local profile = tycho.profile(function()
      for _, name in ipairs({ "a", "a #2", "a" }) do
        tycho.with(tycho.Stream({ name = name }), function(stream)
          x:fill(1, { stream = stream })
          stream:synchronize()
        end)
      end
    end)
    assert.same({ "a", "a #2", "a #3" }, column(profile.streams, "name"))
  end)

  it("covers the GPU and the CPU together", function()
    needs_gpu()
    local x = tycho.zeros(4)
    local profile = profiles.warm(function()
      x:neg():to("cpu"):abs()
    end)
    local operations = profile.operations
    assert.same({ "neg", "download", "upload", "abs" }, column(operations, "name"))
    assert.same({ tycho.device(), tycho.device("cpu") }, column(profile.streams, "device"))
    assert.is_true(operations[1].start_ms < operations[4].start_ms + 5)
  end)

  it("refuses to nest, to be captured and to yield, and goes on", function()
    local function nothing() end
    local profile = tycho.profile(function()
      expect.refused("unsupported", "profile: this thread is already being profiled", tycho.profile, nothing)
      tycho.range("after", tycho.zeros, 1)
    end)
    assert.matches("profile_spec.lua", profile.operations[1].source)
    assert.equal("after", profile.operations[1].range.name)
    expect.refused("unsupported", "a profile cannot be captured", tycho.capture, tycho.profile, nothing)
    coroutine.wrap(function()
      expect.refused("argument", "a function that does not yield", tycho.profile, coroutine.yield)
    end)()
    expect.refused("argument", "profile: fn must be a function, got 3", tycho.profile, 3)
    expect.refused("argument", "it passes no arguments to fn", tycho.profile, nothing, {})
    assert.same({}, tycho.profile(nothing, nil).operations)
  end)

  it("reports a failure of its own at its end, and lets the work run", function()
    local x = tycho.zeros(1)
    expect.refused("device", "profile: injected failure", tycho.profile, function()
      probe.fail_next_timed_fence(tycho.device())
      x:fill(4):add(1, { out = x })
    end)
    assert.equal(5, x:item())
  end)
end)

describe("a stream's name", function()
  it("is the one given, of up to 63 bytes", function()
    assert.equal(("x"):rep(63), tycho.Stream({ name = ("x"):rep(63) }).name)
    assert.same({ "default" }, { tycho.current_stream().name, tycho.Stream().name })
    expect.refused("argument", "at most 63 bytes, got 64", tycho.Stream, { name = ("x"):rep(64) })
    expect.refused("argument", "name must be a string", tycho.Stream, { name = 1 })
  end)
end)

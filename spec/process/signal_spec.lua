-- Real signals to a process. interrupt_spec.lua tries every place at which Ctrl-C can strike.
local child = require("spec.support.child")
local folders = require("spec.models.folders")
local shell = require("spec.support.shell")

local quote = shell.quote

describe("Ctrl-C", function()
  after_each(folders.clean_up)

  -- Its context takes many minutes to fill.
  local function long_model()
    return folders.with_settings("llama", { max_position_embeddings = 500000 })
  end

  it("stops generate.lua, with no traceback", function()
    local command = "luajit examples/generate.lua %s Once --max-tokens 400000 --ignore-eos"
    local output, status = child.start(command:format(quote(long_model()))):wait_for("Once"):signal("INT"):finish()
    assert.equal(130, status, output)
    assert.matches("\ninterrupted\n$", output)
  end)

  it("stops a token loop that has been compiled, and the script can go on", function()
    local script = ([[
      local tycho, model, traces = require("tycho"), require("tycho.models").load(%q), 0
      local function reply() return table.concat(select(2, model:generate({ 1 }, { max_tokens = 9 })), " ") end
      local expected, before, count = reply(), tycho.memory.stats().in_use, 0
      jit.attach(function(what) traces = traces + (what == "stop" and 1 or 0) end, "trace")
      local _, problem = pcall(model.generate, model, { 1 }, {
        max_tokens = 400000, ignore_eos = true,
        on_token = function()
          count = count + 1
          if count == 1000 then io.stderr:write("running\n") end
        end,
      })
      jit.flush() collectgarbage() collectgarbage()
      print(problem:match("interrupted!$"), traces > 0, tycho.memory.stats().in_use <= before, reply() == expected)
    ]]):format(long_model())
    local output, status = child.start("luajit -e " .. quote(script)):wait_for("running\n"):signal("INT"):finish()
    assert.same({ "running\ninterrupted!\ttrue\ttrue\ttrue\n", 0 }, { output, status })
  end)

  for name, call in pairs({
    ["a read"] = "x:item()",
    ["a stream's synchronize"] = "stream:synchronize()",
    ["an event's synchronize"] = "event:synchronize()",
    ["a device's synchronize"] = "x.device:synchronize()",
    ["a trim"] = "tycho.memory.trim()",
    ["a wait in a coroutine"] = "coroutine.wrap(x.item)(x)",
  }) do
    it(("ends %s at once, with one error, and the script can go on"):format(name), function()
      local script = ([[
        local probe, tycho = require("tycho_probe"), require("tycho")
        local stream, x, event = tycho.current_stream(), tycho.zeros(1), tycho.Event()
        x:fill(3):item() -- on a GPU, a first launch may wait for the device
        local open = probe.hold(stream, 20000)
        x:fill(7)
        event:record()
        local _, problem = pcall(function() io.stderr:write("waiting\n") %s end)
        local is_held = not stream:query()
        open()
        print(problem:match("interrupted!$"), is_held, x:item())]]):format(call)
      local process = child.start("luajit -e " .. quote(script)):wait_for("waiting\n")
      os.execute("sleep 0.05")
      assert.same({ "waiting\ninterrupted!\ttrue\t7\n", 0 }, { process:signal("INT"):finish() })
    end)
  end

  it("drops what the CPU has queued, if the script then ends", function()
    local script = [[
      local tycho = require("tycho")
      local sleep = tycho.foreign({ name = "usleep", signature = "int(unsigned microseconds)" })
      local putchar = tycho.foreign({ name = "putchar", signature = "int(int byte)" })
      local options = { stream = tycho.Stream({ device = "cpu" }) }
      for _ = 1, 400 do sleep:enqueue(50000, options) end
      putchar:enqueue(35, options)
      io.stderr:write("waiting\n")
      options.stream:synchronize()]]
    local process = child.start("luajit -e " .. quote(script)):wait_for("waiting\n")
    os.execute("sleep 0.2")
    local output, status = process:signal("INT"):finish()
    assert.same({ 1, false }, { status, output:find("#", 1, true) ~= nil }, output)
  end)

  it("is not mistaken for a debugger's hook", function()
    local script = [[
      local probe, tycho = require("tycho_probe"), require("tycho")
      probe.hold(tycho.current_stream(), 100)
      debug.sethook(function() end, "cr", 1)
      io.write(tycho.full(1, 7):item())]]
    assert.equal("7", child.output(script))
  end)

  it("ends a script in the wait that it is in, with work still queued", function()
    local script = [[
      local probe, tycho = require("tycho_probe"), require("tycho")
      local stream, other, x = tycho.Stream(), tycho.Stream(), tycho.randn({ 300, 300 })
      x:matmul(x, { stream = other })
      io.stderr:write("waiting\n")
      while true do
        probe.hold(stream, 50)
        other:wait(stream)
        x:matmul(x, { stream = other }):free()
        stream:synchronize()
      end]]
    local output, status = child.start("luajit -e " .. quote(script)):wait_for("waiting\n"):signal("INT"):finish()
    assert.equal(1, status, output)
    assert.matches("^waiting\n%S*luajit: [^\n]*interrupted!\nstack traceback:\n", output)
  end)
end)

describe("a host's signal that breaks off system calls", function()
  it("breaks no save, load or wait", function()
    local folder = shell.new_folder()
    finally(function()
      shell.remove_folder(folder)
    end)
    local script = [[
      local probe, tycho = require("tycho_probe"), require("tycho")
      local x = tycho.randn({ 1000, 1000 })
      require("spec.process.alarms").start()
      for _, name in ipairs({ "x.npy", "x.npz", "x.safetensors" }) do
        local path = os.getenv("FOLDER") .. "/" .. name
        probe.hold(tycho.current_stream(), 10)
        tycho.save(path, name == "x.npy" and x or { x = x })
        io.write(tostring(tycho.load(path, { name = name ~= "x.npy" and "x" or nil }):bytes() == x:bytes()), " ")
      end]]
    assert.equal("true true true ", child.output(script, { FOLDER = folder }))
  end)
end)

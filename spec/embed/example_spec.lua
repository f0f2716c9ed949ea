-- examples/host. Each version of the script here saves the next one during its frame, so no timing matters.
local shell = require("spec.support.shell")

local HOST = shell.quote(os.getenv("TYCHO_BUILD_DIR") .. "/examples/host/host")

describe("the example host", function()
  local folder

  local function run(arguments)
    return shell.run(("cd %s && %s %s"):format(shell.quote(folder), HOST, arguments))
  end

  shell.folder_for_each(function(path) folder = path end)

  it("runs its script each frame", function()
    assert.equal("frame 0: 50\nframe 1: 75\nframe 2: 87.5", shell.output(HOST .. " examples/host/frame.lua 3"))
  end)

  it("streams a model's reply during its frames", function()
    local path, model = require("spec.examples.chatty")(folder)
    local expected = model:chat({ { role = "user", content = "Hello" } }, { max_tokens = 40, temperature = 0 })
    local output = shell.output(("MODEL=%s QUESTION=Hello %s examples/host/talk.lua 3000"):format(path, HOST))
    local pieces = {}
    for quoted in output:gsub("\\\n", "\\n"):gmatch("says ([^\n]*)") do
      pieces[#pieces + 1] = loadstring("return " .. quoted)()
    end
    assert.equal(expected, table.concat(pieces))
    assert.is_true(#pieces > 1)
    assert.matches("frame %d+: 40$", output)
  end)

  it("reloads a script that changes, and keeps the last one that worked", function()
    shell.write(folder .. "/edits.lua", [[
      local function adding(amount)
        return ("return function(x, frame) require('edits')(frame) x:add(%d, { out = x }) end"):format(amount)
      end
      local function save(text, path)
        local file = assert(io.open(path or "script.lua", "w"))
        file:write(text)
        file:close()
      end
      local edits = {
        [0] = function() save(adding(2)) end,
        function() save(adding(3)) end, -- of the same size, in the same second
        function() save(adding(4), "new") assert(os.rename("new", "script.lua")) end,
        function() save("return function(") end,
        function() save("error({})") end,
        function() save("return 5") end,
        function() save("\nreturn function(x) x:free() require('tycho').current_stream():free() x:fill(0) end") end,
        function() os.remove("script.lua") end,
        function() save("") end,
        function() save(adding(100)) end,
        function() end,
      }
      return function(frame) edits[frame]() end
    ]])
    shell.write(folder .. "/script.lua", "return function(x, frame) require('edits')(frame) x:fill(1) end")
    assert.same({ [[
frame 0: 1
frame 1: 3
frame 2: 6
frame 3: 10
host: script.lua:1: <name> or '...' expected near '<eof>'
frame 4: 14
host: the script failed
frame 5: 18
host: tycho: argument: use: fn must be a function, got 5
frame 6: 22
host: script.lua:2: tycho: argument: fill: the array is a freed DeviceArray
frame 7: 26
frame 8: 30
frame 9: 34
frame 10: 134
]], 0 }, { shell.run(("cd %s && LUA_PATH='./?.lua' %s script.lua 11"):format(shell.quote(folder), HOST)) })
  end)

  it("waits for what a script does on a stream of its own", function()
    shell.write(folder .. "/script.lua", [[
      local stream = require("tycho").Stream()
      return function(x, frame)
        require("tycho_probe").hold(stream, 100)
        x:fill(frame + 1, { stream = stream })
      end
    ]])
    assert.same({ "frame 0: 1\nframe 1: 2\n", 0 }, { run("script.lua 2") })
  end)

  it("reports a script's index out of range, and goes on", function()
    shell.write(folder .. "/script.lua", [[
      return function(x) x:fill(1):take(require("tycho").array({ 5000 }, "int32")) end
    ]])
    local output, status = run("script.lua 2")
    assert.matches("^host: [^\n]*5000[^\n]*\nframe 0: 1\nhost: [^\n]*\nframe 1: 1\n$", output)
    assert.equal(0, status)
  end)

  it("stops if it has no script that works", function()
    assert.same({ "host: absent.lua is missing or empty\n", 1 }, { run("absent.lua 2") })
    assert.same({ "usage: host SCRIPT.lua [FRAMES]\n", 2 }, { run("") })
  end)
end)

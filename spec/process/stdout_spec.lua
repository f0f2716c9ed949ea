-- Standard descriptors that are closed, full or without a reader. The hub's case is in spec/hub/process_spec.lua.
local files = require("spec.io.files")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local quote = shell.quote

local MODEL = "spec/models/fixtures/gpt2"

describe("with a standard descriptor closed", function()
  after_each(files.clean_up)

  -- The CPU's stream prints while the save waits for it, which is when the file is open.
  local SAVE = [[
    local ffi, tycho = require("ffi"), require("tycho")
    local folder, close_late = ...
    ffi.cdef("int close(int);")
    tycho.device("cpu"):use(function()
      local x, text = tycho.arange(3), tycho.full(7, 42, "uint8"):host()
      local sleep = tycho.foreign({ name = "usleep", signature = "int(unsigned)" })
      local write = tycho.foreign({ name = "write", signature = "long(int, const void*, size_t)" })
      for descriptor = 0, 2 do
        for _, name in ipairs({ "x.npy", "x.npz", "x.safetensors" }) do
          if close_late then ffi.C.close(descriptor) end
          sleep:enqueue(10000)
          write:enqueue(descriptor, text, 7)
          tycho.save(folder .. descriptor .. name, name == "x.npy" and x or { x = x })
        end
      end
    end)]]

  local function check_saves(arguments)
    local script = files.write("save.lua", SAVE)
    shell.output(("luajit %s %s %s"):format(quote(script), quote(files.scratch("")), arguments))
    for _, name in ipairs({ "x.npy", "x.npz", "x.safetensors" }) do
      local x = tycho.arange(3)
      tycho.save(files.scratch(name), name == "x.npy" and x or { x = x })
      for descriptor = 0, 2 do
        assert.equal(files.read(files.scratch(name)), files.read(files.scratch(descriptor .. name)))
      end
    end
  end

  it("from the start, what is printed lands in no saved file", function()
    check_saves("<&- >&- 2>&-")
  end)

  it("by the host later on, neither", function()
    check_saves("late")
  end)

  it("printing still fails, and reaches no file that is opened after Tycho", function()
    local script = ([[
      local tycho = require("tycho")
      local logs = {}
      for i = 1, 3 do logs[i] = io.open(%q, "a") end
      io.write(tycho.arange(4):sum():item())
      local _, unprinted = io.stdout:flush()
      local _, unreported = io.stderr:write("stray")
      local _, unread = io.read()
      logs[1]:write(unprinted, ", ", unreported, ", ", unread)
    ]]):format(files.scratch("log"))
    shell.output("luajit -e " .. quote(script) .. " <&- >&- 2>&-")
    assert.equal("Bad file descriptor, Bad file descriptor, Bad file descriptor", files.read(files.scratch("log")))
  end)
end)

describe("an example", function()
  after_each(files.clean_up)

  for _, command in ipairs({
    "generate.lua MODEL a >&-",
    "perplexity.lua MODEL examples/digits/README.md >/dev/full",
    "beam_search.lua MODEL a --tokens 2 >&-",
    "logit_lens.lua MODEL a >/dev/full",
    "classify.lua >&-",
  }) do
    it("says that its output is lost: " .. command, function()
      local output, status = shell.run("luajit examples/" .. command:gsub("MODEL", MODEL))
      local cause = command:find("full") and "No space left on device" or "Bad file descriptor"
      assert.same({ "cannot write the output: " .. cause .. "\n", 1 }, { output:gsub("^classify: ", ""), status })
    end)
  end

  it("still writes its files", function()
    local path = files.scratch("mon été.csv")
    local output, status = shell.run("luajit examples/gemm_sweep.lua 2x2x4 -p float32 >&- --csv " .. quote(path))
    assert.same({ "cannot write the output: Bad file descriptor\n", 1 }, { output, status })
    assert.matches("^m,n,k,[%a,]+\n2,2,4,float32,[^\n]+\n$", files.read(path))
  end)

  it("stops when its reader has gone, in silence unless SIGPIPE is ignored", function()
    local fifo = quote(files.scratch("fifo"))
    local without_reader = ("mkfifo %s; exec 3<>%s 4>%s 3<&-; rm %s; "):format(fifo, fifo, fifo, fifo)
    local function run(signal)
      local command = ("env --%s-signal=PIPE luajit examples/generate.lua %s a >&4"):format(signal, MODEL)
      return { shell.run(without_reader .. command) }
    end
    assert.same({ "", 141 }, run("default"))
    assert.same({ "cannot write the output: Broken pipe\n", 1 }, run("ignore"))
  end)
end)

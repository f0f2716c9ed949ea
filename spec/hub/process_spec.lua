-- A download while things happen to its process: signals, a full disk and closed descriptors.
local Mock = require("spec.hub.mock")
local Server = require("spec.hub.server")
local lfs = require("lfs")
local shell = require("spec.support.shell")

local quote = shell.quote

local WEIGHTS = ("0123456789"):rep(6000)
local ETAG = Mock.etag(WEIGHTS)

describe("a download", function()
  local mock

  before_each(function()
    mock = Mock.open()
    mock.files["model.safetensors"] = WEIGHTS
  end)

  after_each(function()
    mock:close()
  end)

  local function partial_size()
    return lfs.attributes(mock.entry .. "/blobs/" .. ETAG .. ".tycho.incomplete", "size") or 0
  end

  -- Returns once the client has ended.
  local function signal_client(name)
    local id = mock:client()
    shell.output(("kill -%s %d"):format(name, id))
    Server.wait_until(function()
      return not lfs.attributes("/proc/" .. id)
    end)
  end

  -- The matching answer stops halfway, and its connection stays open while `hold` runs.
  local function stall(pattern, hold)
    function mock.tamper(request, response)
      if (request.method .. " " .. request.path):find(pattern) then
        response.length, response.body, response.hold = #response.body, response.body:sub(1, #response.body / 2), hold
      end
    end
  end

  local function lock_path()
    return mock.entry:gsub("models%-%-", ".locks/%0") .. "/" .. ETAG .. ".lock"
  end

  local function check_resumes()
    local size = partial_size()
    assert.is_true(size > 0 and size < #WEIGHTS)
    assert.is_nil(lfs.symlinkattributes(mock:snapshot() .. "/model.safetensors"))
    mock.tamper, mock.prelude = nil, nil
    mock:delivers()
    assert.equal(("bytes=%d-"):format(size), mock:requests_for("^GET /storage")[1].range)
  end

  local function signal_midway(name)
    local lock_status
    stall("^GET /storage", function()
      Server.wait_until(function()
        return partial_size() > 0
      end)
      signal_client(name)
      lock_status = select(2, shell.run("flock --nonblock " .. quote(lock_path()) .. " true"))
    end)
    mock.environment.HF_HUB_DOWNLOAD_TIMEOUT = "600"
    return mock:resolve(), lock_status == 0
  end

  it("stops at Ctrl-C, and goes on the next time", function()
    local message, is_unlocked = signal_midway("INT")
    assert.matches("interrupted!$", message)
    assert.is_true(is_unlocked)
    check_resumes()
  end)

  it("whose process is killed goes on the next time", function()
    assert.same({ "", true }, { signal_midway("KILL") })
    check_resumes()
  end)

  it("stops at Ctrl-C while it waits for another's lock", function()
    Mock.write(lock_path(), "")
    local hold = quote(("echo >%s/held; cat"):format(quote(mock.folder)))
    local holder = assert(io.popen(("flock %s sh -c %s"):format(quote(lock_path()), hold), "w"))
    Server.wait_until(function()
      return lfs.attributes(mock.folder .. "/held")
    end)
    stall("^HEAD .*safetensors", function()
      Server.wait_until(function()
        return shell.read(mock.folder .. "/stderr"):find("Waiting for another process, which is downloading model")
      end)
      signal_client("INT")
    end)
    local ok, message = pcall(mock.resolve, mock)
    holder:close()
    assert(ok, message)
    assert.matches("interrupted!$", message)
  end)

  it("stops at Ctrl-C while it waits to try again", function()
    mock:change("config", function()
      return { status = 429, headers = { ["Retry-After"] = 300 }, hold = function()
        Server.wait_until(function()
          return shell.read(mock.folder .. "/stderr"):find("Trying again in 300 s")
        end)
        signal_client("INT")
      end }
    end)
    assert.matches("interrupted!$", mock:resolve())
  end)

  it("of an optional file does not swallow Ctrl-C", function()
    mock:delivers()
    assert(os.remove(mock:snapshot() .. "/tokenizer.json"))
    function mock.tamper()
      signal_client("INT")
    end
    assert.matches("interrupted!$", mock:resolve())
  end)

  it("survives a host's signals, which break off system calls", function()
    mock.environment.LUA_INIT = 'require("spec.process.alarms").start()'
    function mock.tamper(request)
      Server.sleep(request.method == "GET" and 30 or 0)
    end
    assert.equal(mock:snapshot():rep(2), mock:resolve(nil, 2))
    mock:delivers()
  end)

  it("names a full disk, and goes on once there is room", function()
    mock.prelude = shell.full_disk(20)
    mock:refuses("io", ".incomplete: cannot write more than 10240 bytes: File too large; is the disk full?")
    check_resumes()
  end)

  it("leaves a branch at its old commit if the disk has no room for the new one", function()
    local old = ("d1"):rep(20)
    mock:delivers()
    Mock.write(mock.entry .. "/refs/main", old)
    -- The limit also holds for the file that takes the client's output, so an empty file tells what it saw.
    mock.prelude = shell.full_disk(0)
    mock.preamble = [[local _, problem = pcall(require("tycho.hub").resolve, "org/model")
      if problem:find("refs.tycho.incomplete: cannot write it") then io.open(os.getenv("HOME") .. "/told", "w") end]]
    mock:resolve()
    assert.is_table(lfs.attributes(mock.home .. "/told"))
    assert.same({ old, "" }, { shell.read(mock.entry .. "/refs/main"), mock:find("-name '*.incomplete'") })
    mock.prelude, mock.preamble = nil, ""
    mock:delivers()
  end)

  for _, redirections in ipairs({ "2>&-", "<&- >&- 2>&-" }) do
    it(("works with %s, and no file gets what it prints"):format(redirections), function()
      mock.redirections = redirections
      mock:resolve()
      for name, content in pairs(mock.files) do
        assert.equal(content, shell.read(mock:snapshot() .. "/" .. name))
      end
      assert.equal("", shell.output(("find %s -name '*.lock' ! -empty"):format(quote(mock.home))))
    end)
  end
end)

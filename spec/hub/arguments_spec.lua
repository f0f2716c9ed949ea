local Mock = require("spec.hub.mock")
local host = require("tycho_host")

describe("hub.resolve", function()
  local mock

  before_each(function()
    mock = Mock.open()
  end)

  after_each(function()
    local requests = mock.requests or {}
    mock:close()
    assert.same({}, requests)
  end)

  it("returns a folder as it is, even if it could be a name", function()
    assert.equal("spec/hub", mock:resolve('"spec/hub", { revision = "v1", quiet = true }'))
    assert.equal("./spec/", mock:resolve('"./spec/"'))
  end)

  it("takes for a missing folder whatever cannot be a name", function()
    for _, path in ipairs({ "./gone", "../gone", "/gone", "~/gone", "gone/", "a/b/c", "a b", "a--b", "a/..", "é" }) do
      local message = mock:refuses("io", "resolve: " .. path .. ": ", ("%q"):format(path))
      assert.matches("there is no such folder$", message)
    end
  end)

  it("says that a file is no folder", function()
    mock:refuses("io", "README.md: it is a file; give the folder", '"README.md"')
  end)

  it("refuses wrong types and unknown options", function()
    mock:refuses("argument", "the model must be a folder or a name, got nil", "nil")
    mock:refuses("argument", "the model must be a folder or a name", '""')
    mock:refuses("argument", "the model must be a folder or a name", [["spec\0"]])
    mock:refuses("argument", "the options must be a table", '"org/model", "main"')
    mock:refuses("argument", "unknown option 'branch'; the options are before_weights, quiet, revision",
      '"spec", { branch = "main" }')
    mock:refuses("argument", "quiet must be true or false, got 1", '"org/model", { quiet = 1 }')
  end)

  it("refuses a revision that is no path within the cache", function()
    for _, revision in ipairs({ '"../../x"', '"/x"', '"a/./b"', '".."', '""', [["a\nb"]], "7" }) do
      mock:refuses("argument", "revision must be a branch", ('"org/model", { revision = %s }'):format(revision))
    end
  end)
end)

describe("the hub's files", function()
  it("refuse to load in a restricted state, and load no FFI", function()
    host.run("all", [[
      (...).open(true)
      local count = 0
      for name in pairs(package.preload) do
        if name:find("^tycho%.hub") and name ~= "tycho.hub.layout" then -- which only names files
          local loaded, message = pcall(require, name)
          assert(not loaded and message:find("tycho: unsupported: require: a restricted state", 1, true), message)
          package.loaded[name], count = nil, count + 1
        end
      end
      assert(count > 1 and package.loaded.ffi == nil)
    ]])
  end)

  it("blame the script's line when they come from the library", function()
    local _, message = pcall(host.run, "all", '(...).open() require("tycho.hub").resolve("./gone")')
    assert.matches("^guest%.lua:1: tycho: io: resolve: ", message)
  end)
end)

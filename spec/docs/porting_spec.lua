-- Runs the calls in the Tycho column of docs/guide/porting.md.
local lfs = require("lfs")
local manual = require("spec.docs.manual")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local PAGE = "docs/guide/porting.md"

local function variables()
  local heads = tycho.zeros({ 1, 2, 1, 8 })
  return {
    tycho = tycho,
    ffi = require("ffi"),
    x = tycho.zeros({ 2, 3 }),
    y = tycho.zeros({ 2, 3 }),
    w = tycho.zeros({ 4, 3 }),
    b = tycho.zeros(4),
    q = heads,
    k = heads,
    v = heads,
    buffer = tycho.HostArray({ 2, 3 }),
    stream = tycho.Stream(),
    event = tycho.Event(),
    graph = tycho.capture(tycho.zeros, 1),
  }
end

describe("the table for those who port", function()
  local root, folder = lfs.currentdir(), nil

  before_each(function()
    folder = shell.new_folder()
    assert(lfs.chdir(folder))
  end)

  after_each(function()
    assert(lfs.chdir(root))
    shell.remove_folder(folder)
  end)

  local rows = manual.rows(PAGE)

  it("has only calls that run, and only properties that exist", function()
    local count = 0
    for _, row in ipairs(rows) do
      for code in manual.spans(row[2]) do
        local chunk = assert(loadstring(("\n"):rep(row.line - 1) .. "return " .. code, "@" .. PAGE))
        local result = setfenv(chunk, variables())()
        assert.is_true(result ~= nil or code:sub(-1) == ")", code)
        count = count + 1
      end
    end
    assert.is_true(count >= #rows)
  end)
end)

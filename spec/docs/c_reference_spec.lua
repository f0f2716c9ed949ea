-- docs/reference/c.md against the public headers, and those against what the libraries export.
local manual = require("spec.docs.manual")
local shell = require("spec.support.shell")

local NAME = "%f[%w_][Tt][Yy][Cc][Hh][Oo]_[%w_]+"

-- The header without its comments and its guard.
local function code_of(path)
  return (shell.read(path):gsub("//[^\n]*", ""):gsub("TYCHO_[%w_]+_H\n", "\n"))
end

-- A set of "header: name(parameter, ...)" for the functions, and of "header: name" for the types and constants.
local function declared()
  local names = {}
  for _, path in ipairs(manual.files("include/tycho/*.h")) do
    local prefix, code = path:match("[^/]*$") .. ": ", code_of(path)
    for name, list in code:gmatch("\nTYCHO_API [^(]-([%w_]+)(%b())") do
      local parameters = {}
      for parameter in list:gsub("%(%*([%w_]+)%)%b()", "%1"):gmatch("([%w_]+)[,)]") do
        parameters[#parameters + 1] = parameter ~= "void" and parameter or nil
      end
      names[("%s%s(%s)"):format(prefix, name, table.concat(parameters, ", "))] = true
    end
    local defined = {}
    for _, pattern in ipairs({ "#define ([%w_]+)", "typedef %a+ ([%w_]+)", "enum[%w_ ]*(%b{})" }) do
      for text in code:gmatch(pattern) do
        defined[#defined + 1] = text
      end
    end
    for name in table.concat(defined, " "):gmatch(NAME) do
      names[prefix .. name] = name ~= "TYCHO_API" or nil
    end
  end
  return names
end

-- The same from the two pages, which have a section for each header.
local function listed()
  local names, prefix = {}, ""
  local text = shell.read("docs/reference/c.md") .. shell.read("docs/reference/operations.md")
  for line in text:gmatch("[^\n]+") do
    prefix = line:find("^## ") and line:match("%[(.-)%]") .. ": " or prefix
    for span in manual.spans(line) do
      names[prefix .. span:gsub("&", "")] = span:find("^" .. NAME) and true
    end
  end
  return names
end

describe("the C reference", function()
  it("has every function with its parameters, every type and every constant, under its header", function()
    assert.same({}, manual.lacking(declared(), listed()))
  end)

  it("has nothing else", function()
    assert.same({}, manual.lacking(listed(), declared()))
  end)

  it("has the functions that the libraries export", function()
    local function exports(library)
      local path = ("%s/%s.so.1"):format(os.getenv("TYCHO_BUILD_DIR"), library)
      return manual.set_of(shell.output("nm --dynamic --defined-only --format=just-symbols " .. shell.quote(path)))
    end
    -- These are for the binding and for tycho/core.so alone.
    local expected = { libtycho = { tycho_private_run = true }, libtycho_lua = { tycho_lua_private_open_core = true } }
    for entry in pairs(listed()) do
      local header, name = entry:match("^(.-): ([%w_]+)%(")
      if name then
        expected[header == "lua.h" and "libtycho_lua" or "libtycho"][name] = true
      end
    end
    for library, names in pairs(expected) do
      assert.same({}, manual.lacking(exports(library), names), library .. " exports these too")
      assert.same({}, manual.lacking(names, exports(library)), library .. " does not export these")
    end
  end)
end)

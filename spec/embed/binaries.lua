-- What the shared libraries export and need, in a build folder or once installed.
local assert = require("luassert")
local shell = require("spec.support.shell")

local binaries = {}

local function lines_of(command, path)
  return shell.output(command .. " " .. shell.quote(path)):gmatch("[^\n]+")
end

local function check(path, exported)
  local count = 0
  for name in lines_of("nm --dynamic --defined-only --format=just-symbols", path) do
    assert.matches(exported, name)
    count = count + 1
  end
  assert.is_true(count > 0)
  for line in lines_of("readelf --dynamic", path) do
    assert.not_matches("NEEDED.*%[liblua", line)
  end
  assert.matches("NODELETE", shell.output("readelf --dynamic " .. shell.quote(path)))
end

function binaries.check_core(folder)
  local path = folder .. "/libtycho.so.1"
  check(path, "^tycho_")
  for name in lines_of("nm --dynamic --format=just-symbols", path) do
    assert.not_matches("luaL?_", name)
  end
end

local function check_needs_none(path, libraries)
  for line in lines_of("readelf --dynamic", path) do
    for _, library in ipairs(libraries) do
      assert.not_matches("NEEDED.*%[lib" .. library, line)
    end
  end
end

--- `modules` is the folder of core.so and tokenizer.so.
function binaries.check_all(folder, modules)
  binaries.check_core(folder)
  check(folder .. "/libtycho_lua.so.1", "^tycho_lua_")
  check(modules .. "/core.so", "^luaopen_tycho_core$")
  check(modules .. "/tokenizer.so", "^luaopen_tycho_tokenizer$")
  check(modules .. "/hub/native.so", "^luaopen_tycho_hub_native$")
  check_needs_none(folder .. "/libtycho.so.1", { "pcre2", "utf8proc", "curl" })
  check_needs_none(folder .. "/libtycho_lua.so.1", { "pcre2", "utf8proc", "curl" })
  check_needs_none(modules .. "/tokenizer.so", { "tycho", "cu" })
end

return binaries

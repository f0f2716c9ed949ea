-- Installs the current build, and follows the manual from there: its shell commands, its CMake and its C programs.
-- A line of C that ends in `//-> text` must print that line.
local manual = require("spec.docs.manual")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local quote = shell.quote

local BUILD = os.getenv("TYCHO_BUILD_DIR")
local SANITIZERS = shell.read(BUILD .. "/CMakeCache.txt"):match("\nTYCHO_SANITIZE:%u+=([^\n]+)")

describe("with Tycho installed,", function()
  local folder
  local programs = {}

  -- Nothing of the checkout is on its paths, and its compiler links the sanitizers that the build has.
  local function sh(script)
    return shell.output(([[
      set -e; cd %s; prefix=$PWD/prefix; unset LUA_PATH LUA_CPATH
      export CFLAGS=%s; cc() { command "${CC:-cc}" $CFLAGS "$@"; }
      %s]]):format(quote(folder), quote("-Wall -Wextra -Werror " .. (SANITIZERS and "-fsanitize=" .. SANITIZERS or "")),
      script))
  end

  -- Each is given a model, which only one of them looks at.
  local function check_programs(place)
    local model = quote(shell.output("pwd") .. "/spec/models/fixtures/llama")
    for name, expected in pairs(programs) do
      assert.equal(expected, sh(("%s/%s %s"):format(place, name, model)))
    end
  end

  lazy_setup(function()
    folder = shell.new_folder()
    sh(([[
      mkdir -p prefix/lib; ln -s lib prefix/lib64; ln -s %s examples
      cmake --install %s --prefix "$prefix"]]):format(quote(shell.output("pwd") .. "/examples"), quote(BUILD)))
    for _, block in ipairs(manual.blocks("c")) do
      local name, lines = assert(block.text:match("^// ([%w_]+)%.c\n"), block.page .. ": C must name its file"), {}
      for line in block.text:gmatch("//%-> ([^\n]*)") do
        lines[#lines + 1] = line
      end
      programs[name] = table.concat(lines, "\n")
      shell.write(("%s/%s.c"):format(folder, name), block.text)
    end
  end)

  lazy_teardown(function()
    shell.remove_folder(folder)
  end)

  it("the manual's paths let LuaJIT find it", function()
    assert.matches("438 of 450", sh(manual.block_with("sh", 'LUA_PATH="$prefix')))
  end)

  it("the manual's commands for pkg-config build its C programs, which print what they say", function()
    sh(manual.block_with("sh", "PKG_CONFIG_PATH"))
    check_programs(".")
  end)

  it("the manual's CMake builds them too", function()
    assert.equal(1, #manual.blocks("cmake"))
    shell.write(folder .. "/CMakeLists.txt", manual.blocks("cmake")[1].text)
    sh('cmake -S . -B build -DCMAKE_PREFIX_PATH="$prefix"; cmake --build build')
    check_programs("build")
  end)

  it("the manual's commands for busted run a user's spec", function()
    local paths = manual.block_with("sh", 'LUA_PATH="$prefix'):match("^[^\n]*\n")
    -- busted itself may be installed outside LuaJIT's default paths.
    local modules = package.searchpath("busted.runner", package.path):match("^(.*)/busted/runner%.lua$")
    local libraries = package.searchpath("lfs", package.cpath):match("^(.*)/lfs%.so$")
    paths = paths .. ('LUA_PATH="$LUA_PATH"%s LUA_CPATH="$LUA_CPATH"%s\n'):format(
      quote(("%s/?.lua;%s/?/init.lua"):format(modules, modules)), quote(libraries .. "/?.so"))
    local output = sh("mkdir spec; cp examples/softmax_spec.lua spec\n" .. paths .. manual.block_with("sh", "busted"))
    assert.matches("[1-9] success%a* / 0 failures / 0 errors", output)
  end)

  it("the packages of CMake and pkg-config have the version of the module", function()
    assert.equal(tycho.version .. "\n" .. tycho.version,
      sh('PKG_CONFIG_PATH="$prefix/lib/pkgconfig" pkg-config --modversion tycho tycho-lua'))
    local config = shell.read(folder .. "/prefix/lib/cmake/tycho/tycho-config-version.cmake")
    assert.equal(tycho.version, config:match('set%(PACKAGE_VERSION "(.-)"'))
  end)

  it("the licence is there, and is the one that the rockspec names", function()
    local licence, rockspec = shell.read(folder .. "/prefix/share/doc/tycho/LICENSE"), {}
    setfenv(assert(loadfile(manual.files("*.rockspec")[1])), rockspec)()
    assert.equal(shell.read("LICENSE"), licence)
    assert.equal(rockspec.description.license .. " License", licence:match("^[^\n]*"))
  end)
end)

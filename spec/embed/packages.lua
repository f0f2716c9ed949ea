-- Tycho as its users get it: built from a copy of the source, installed, and used with that copy gone.
-- Each case is a fresh build, so only `scripts/test --packages` runs this file.
local binaries = require("spec.embed.binaries")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local quote = shell.quote

local NAME = "tycho-" .. tycho.version
local ROCKSPEC = shell.output("ls *.rockspec")
local CHECKOUT = shell.output("pwd")

local function capability()
  for _, device in ipairs(tycho.info().devices) do
    if device.id == tostring(tycho.device()) then
      return device.capability
    end
  end
end

-- The builds have CUDA only if the tests run on a GPU, and then compile for that one alone.
local PREAMBLE = [[
  set -e
  export CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
  rocks() {
    luarocks --lua-version=5.1 --lua-dir="$(dirname "$(dirname "$(command -v luajit)")")" "$@" \
      LUA_INCDIR="$(pkg-config --variable=includedir luajit)"
  }
]] .. (tycho.device().kind == "cpu" and "export CUDACXX=none\n"
  or ("export CUDAARCHS=%.0f-real\n"):format(10 * capability()))

describe("a package", function()
  local folder

  -- The arguments take the place of each %s, quoted.
  local function sh(script, ...)
    local words = {}
    for i, word in ipairs({ ... }) do
      words[i] = quote(word)
    end
    return shell.output(("%s cd %s\n%s"):format(PREAMBLE, quote(folder), script:format(unpack(words))))
  end

  local function check_classifier(prefix)
    local output = sh([[
      export LUA_PATH=%s'/share/lua/5.1/?.lua;'%s'/share/lua/5.1/?/init.lua' LUA_CPATH=%s'/lib/lua/5.1/?.so'
      luajit -e 'print(require("tycho").device())'
      luajit examples/classify.lua]], prefix, prefix, prefix)
    assert.equal(tostring(tycho.device()), output:match("^[^\n]*"))
    assert.matches("438 of 450", output)
  end

  local function check_tokenizer(prefix)
    local script = 'local t = require("tycho.tokenizer").load(os.getenv("FILE")) print(t:decode(t:encode("a test")))'
    local file = CHECKOUT .. "/spec/tokenizer/fixtures/gpt2.json"
    assert.equal("a test", sh("LUA_PATH= LUA_CPATH=%s'/lib/lua/5.1/?.so' FILE=%s luajit -e %s", prefix, file, script))
  end

  local function check_command(prefix)
    local run = "env -u LUA_PATH -u LUA_CPATH %s/bin/tycho "
    assert.equal(tycho.version, sh("echo tycho.version | " .. run, prefix))
    assert.matches("438 of 450", sh(run .. "examples/classify.lua", prefix))
  end

  local function check_host(prefix, libraries)
    local frames = "frame 0: 50\nframe 1: 75"
    sh("cmake -S examples/host -B host -DCMAKE_PREFIX_PATH=%s; cmake --build host", prefix)
    assert.equal(frames, sh("LUA_PATH= LUA_CPATH= host/host examples/host/frame.lua 2"))
    -- pkg-config escapes a space for the shell to read again.
    sh([[
      export PKG_CONFIG_PATH=%s"/pkgconfig:$PKG_CONFIG_PATH" libraries=%s
      eval "set -- $(pkg-config --cflags --libs tycho-lua luajit)"
      ${CC:-cc} -o plain examples/host/*.c "$@" -Wl,-rpath,"$libraries"
    ]], libraries, libraries)
    assert.equal(frames, sh("LUA_PATH= LUA_CPATH= ./plain examples/host/frame.lua 2"))
    -- The host has no paths, so only the library can find the other modules.
    shell.write(folder .. "/modules.lua", [[
      print(type(require("tycho.tokenizer").load), type(require("tycho.hub.native").Client))
      os.exit(0)]])
    assert.equal("function\tfunction", sh("LUA_PATH= LUA_CPATH= ./plain modules.lua 1"))
  end

  local function check_tree(tree)
    local prefix = tree .. "/lib/lua/5.1/tycho"
    binaries.check_all(prefix .. "/lib", prefix)
    assert.equal(shell.read("LICENSE"), shell.read(prefix .. "/share/doc/tycho/LICENSE"))
    check_classifier(tree)
    check_tokenizer(tree)
    check_command(tree)
    check_host(prefix, prefix .. "/lib")
  end

  before_each(function()
    folder = shell.new_folder()
    sh("cp -R %s .", CHECKOUT .. "/examples")
    sh("tar -czf %s -C %s --transform=%s CMakeLists.txt LICENSE cmake docs include lua src %s",
      NAME .. ".tar.gz", CHECKOUT, "s,^," .. NAME .. "/,", ROCKSPEC)
  end)

  after_each(function()
    shell.remove_folder(folder)
  end)

  it("that CMake installs from an archive works after a move to a path with a space", function()
    local prefix = folder .. "/moved here"
    sh([[
      mkdir "the source"; tar -xzf *.tar.gz -C "the source" --strip-components=1
      cmake -S "the source" -B "the build" -DTYCHO_TESTS=OFF -DCMAKE_INSTALL_LIBDIR=lib
      cmake --build "the build"; cmake --install "the build" --prefix "$PWD/first"
      mv first %s; rm -r "the source" "the build"]], prefix)
    assert.equal("libtycho.so.1." .. tycho.version, sh("readlink %s", prefix .. "/lib/libtycho.so.1"))
    binaries.check_all(prefix .. "/lib", prefix .. "/lib/lua/5.1/tycho")
    check_classifier(prefix)
    check_tokenizer(prefix)
    check_command(prefix)
    check_host(prefix, prefix .. "/lib")
    sh("cmake -S examples/extension -B extension -DCMAKE_PREFIX_PATH=%s; cmake --build extension", prefix)
  end)

  it("of the C library alone builds where there is no LuaJIT", function()
    shell.write(folder .. "/CMakeLists.txt", ([[
      cmake_minimum_required(VERSION 3.25)
      project(user LANGUAGES C)
      find_package(tycho %s EXACT REQUIRED ${COMPONENT})
      add_executable(user "%s/spec/c/api_test.c")
      target_link_libraries(user PRIVATE tycho::tycho m)
    ]]):format(tycho.version, CHECKOUT))
    shell.write(folder .. "/pkg-config", '#!/bin/sh\ncase "$*" in *luajit*) exit 1 ;; esac\nexec pkg-config "$@"\n')
    sh([[
      chmod +x pkg-config; tar -xzf *.tar.gz
      PKG_CONFIG="$PWD/pkg-config" cmake -S %s -B build -DTYCHO_LUA=OFF -DTYCHO_TESTS=OFF -DCMAKE_INSTALL_LIBDIR=lib
      cmake --build build; cmake --install build --prefix "$PWD/prefix"
      cmake -S . -B user -DCMAKE_PREFIX_PATH="$PWD/prefix"; cmake --build user; user/user]], NAME)
    assert.not_matches("luajit", shell.read(folder .. "/build/compile_commands.json"))
    assert.equal("", sh("find prefix -name '*lua*'"))
    assert.matches("without the component lua", sh("! cmake -S . -B user -DCOMPONENT=lua"))
    binaries.check_core(folder .. "/prefix/lib")
  end)

  it("that `luarocks make` builds from a source rock can be packed, installed elsewhere and removed", function()
    sh([[
      cp %s .; zip %s *.rockspec *.tar.gz; rm *.tar.gz
      rocks unpack *.src.rock; tree="$PWD/first"; (cd tycho-*/tycho-*/; rocks make --tree="$tree")
      rocks pack --tree=first tycho; rm -r first tycho-*/ *.src.rock
      rocks install --tree="$PWD/tree" *.rock]], CHECKOUT .. "/" .. ROCKSPEC, (ROCKSPEC:gsub("rockspec$", "src.rock")))
    check_tree(folder .. "/tree")
    assert.equal("", sh([[rocks remove --tree="$PWD/tree" tycho >log; find tree -type f -path '*tycho*']]))
  end)

  it("that LuaRocks installs from a git URL works", function()
    local url = ("%q"):format("git+file://" .. folder .. "/repository/tycho")
    shell.write(folder .. "/" .. ROCKSPEC, (shell.read(ROCKSPEC):gsub('url = %b""', function()
      return "url = " .. url
    end)))
    sh([[
      unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE
      export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
      mkdir -p repository/tycho; tar -xzf *.tar.gz -C repository/tycho --strip-components=1; rm *.tar.gz
      (cd repository/tycho; git init; git add .; git -c user.name=test -c user.email= commit -m Import)
      rocks install --tree="$PWD/tree" *.rockspec; rm -rf repository]])
    check_tree(folder .. "/tree")
  end)
end)

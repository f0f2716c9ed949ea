-- scripts/run and scripts/test, copied into a scratch checkout whose PATH holds only basic tools and fakes.
-- Nothing is compiled or installed.

local lfs = require("lfs")
local shell = require("spec.support.shell")

local quote, read = shell.quote, shell.read

local TOOLS = "bash cat chmod dirname env flock grep mkdir mktemp nproc readlink realpath rm sed sleep tee xargs"

local function contains(text, part)
  assert.matches(part, text, 1, true)
end

describe("scripts", function()
  local scratch, checkout

  local function write(name, text)
    shell.write(scratch .. "/" .. name, text)
  end

  -- A program that logs its call, then runs `body`.
  local function fake(name, body)
    write("bin/" .. name, ('#!/bin/sh\necho "%s $*" >>"$SCRATCH/calls"\n%s\n'):format(name, body or ""))
    shell.output("chmod +x " .. quote(scratch .. "/bin/" .. name))
  end

  local function fake_cmake(on_configure, on_build)
    local body = 'if [ "$1" = -S ]; then : >"$4/CMakeCache.txt"; %s; else %s; fi'
    fake("cmake", body:format(on_configure or ":", on_build or ":"))
  end

  local function calls()
    return read(scratch .. "/calls")
  end

  -- Runs `command` in the scratch folder, where the checkout is ./"my checkout" and $RUN and $TEST are its scripts.
  local function run(command)
    local status = shell.output(([[
      cd %s && unset TYCHO_BUILD_DIR TYCHO_CMAKE_ARGS TYCHO_TEST_JOBS TYCHO_TEST_WRAPPER CC CXX
      export SCRATCH="$PWD" RUN="$PWD/my checkout/scripts/run" TEST="$PWD/my checkout/scripts/test"
      (PATH="$PWD/bin"; %s) </dev/null >stdout 2>stderr; echo "$?"]]):format(quote(scratch), command))
    return { status = tonumber(status), stdout = read(scratch .. "/stdout"), stderr = read(scratch .. "/stderr") }
  end

  before_each(function()
    scratch = shell.new_folder()
    checkout = scratch .. "/my checkout"
    shell.output(([[
      set -e; source=$PWD; cd %s
      mkdir -p bin "my checkout/lua/tycho" "my checkout/spec/support"
      cp -R "$source/scripts" "$source/.busted" "my checkout"
      for name in report setup share; do cp "$source/spec/support/$name.lua" "my checkout/spec/support"; done
      for tool in luajit %s; do ln -s "$(command -v "$tool")" bin; done]]):format(quote(scratch), TOOLS))
    write("my checkout/lua/tycho/init.lua", 'return { device = function() return "fake device" end }')
    write("my checkout/lua/tycho/busted.lua", "return { check_leaks = function() end }")
    write("my checkout/spec/support/slow_files.lua", "return {}")
    write("hello.lua", 'print("hello")')
    for _, name in ipairs({ "cc", "c++", "make", "pkg-config" }) do
      fake(name)
    end
    fake_cmake()
  end)

  after_each(function()
    shell.remove_folder(scratch)
  end)

  describe("run", function()
    it("prints its usage when given no file", function()
      local usage = "usage: scripts/run FILE.lua [ARGUMENT...]\n"
      assert.same({ status = 2, stdout = "", stderr = usage }, run('"$RUN"'))
    end)

    it("refuses a missing file before it builds", function()
      assert.same({ status = 1, stdout = "", stderr = "tycho: no such file: absent.lua\n" }, run('"$RUN" absent.lua'))
      assert.equal("", calls())
    end)

    it("keeps the working directory, arguments, stdin and exit status", function()
      fake_cmake("cat", "cat")
      write("my script.lua", 'print(require("lfs").currentdir(), io.read(), ...) os.exit(7, true)')
      local result = run([[echo input | "$RUN" "my script.lua" "a b" "" "*" --help]])
      assert.equal(scratch .. "\tinput\ta b\t\t*\t--help\n", result.stdout)
      assert.equal(7, result.status)
    end)

    it("finds its checkout through a symlink", function()
      assert(lfs.link("my checkout/scripts/run", scratch .. "/link", true))
      write("device.lua", 'print(require("tycho").device())')
      assert.equal("fake device\n", run("./link device.lua").stdout)
    end)

    it("adds to the module paths, or to their defaults", function()
      write("paths.lua", 'print(os.getenv("LUA_PATH")) print(os.getenv("LUA_CPATH"))')
      local paths = ("@/lua/?.lua;@/lua/?/init.lua;%s\n@/build/lua/?.so;%s\n"):gsub("@", checkout)
      -- LPeg may be installed where only the paths that are replaced here lead.
      local command = 'LUA_INIT="package.loaded.lpeg = {}" "$RUN" paths.lua'
      assert.equal(paths:format("a/?", "b/?"), run('LUA_PATH="a/?" LUA_CPATH="b/?" ' .. command).stdout)
      assert.equal(paths:format(";", ";"), run("unset LUA_PATH LUA_CPATH; " .. command).stdout)
    end)

    it("asks for the examples' packages only to run an example", function()
      assert(os.remove(scratch .. "/bin/luajit"))
      fake("luajit", 'case "$*" in *argparse*) exit 1 ;; esac')
      assert.equal(0, run('"$RUN" hello.lua').status)
      local result = run('mkdir "my checkout/examples"; : >"my checkout/examples/a.lua"; "$RUN" my*/examples/a.lua')
      contains(result.stderr, "equivalents of: lua-argparse\n")
    end)

    it("builds all modules", function()
      run('"$RUN" hello.lua')
      contains(calls(), "--target tycho_module tycho_tokenizer tycho_hub ")
    end)

    it("shows only the project's notices from a build that works", function()
      fake_cmake("echo noise; echo 'tycho: a notice' >&2", "echo noise; echo noise >&2")
      local notices = ("tycho: building in %s/build\ntycho: a notice\n"):format(checkout)
      assert.same({ status = 0, stdout = "hello\n", stderr = notices }, run('"$RUN" hello.lua'))
      assert.same({ status = 0, stdout = "hello\n", stderr = "" }, run('"$RUN" hello.lua'))
    end)

    it("shows the progress of a first build, from Ninja or Make", function()
      for i, lines in ipairs({ "'[1/40] Building a' '[9/40] Building b' '[10/40] Building c' '[40/40] Linking d'",
        "'[  2%] Building a' '[ 22%] Building b' '[ 25%] Built c' '[100%] Linking d'" }) do
        fake_cmake(":", "printf '%s\\n' " .. lines)
        local command = ('TYCHO_BUILD_DIR=out%d "$RUN" hello.lua'):format(i)
        assert.matches("^tycho: building in [^\n]*\ntycho: built 22%%\ntycho: built 100%%\n$", run(command).stderr)
        assert.same({ status = 0, stdout = "hello\n", stderr = "" }, run(command))
      end
    end)

    it("builds for the GPUs of the machine, even those that this run hides", function()
      fake_cmake('echo "tycho: ${CUDA_VISIBLE_DEVICES-all}"')
      contains(run('CUDA_VISIBLE_DEVICES= "$RUN" hello.lua').stderr, "tycho: all\n")
      contains(calls(), " -DTYCHO_CUDA_NATIVE=ON")
    end)

    it("shows the log of a build that fails, and stops", function()
      fake_cmake(":", "echo 'pool.c:1: error'; exit 2")
      local result = run('"$RUN" hello.lua')
      contains(result.stderr, "pool.c:1: error\ntycho: the build failed")
      assert.same({ 1, "" }, { result.status, result.stdout })
    end)

    it("configures again after configuring failed", function()
      fake_cmake("echo 'no compiler'; exit 1")
      contains(run('"$RUN" hello.lua').stderr, "no compiler\ntycho: configuring failed")
      fake_cmake("echo 'tycho: configured'")
      contains(run('"$RUN" hello.lua').stderr, "tycho: configured")
    end)

    it("configures from an empty cache when TYCHO_CMAKE_ARGS changes", function()
      fake("cmake", '[ "$1" = --build ] || echo "options: $6,$7" >>"$4/CMakeCache.txt"')
      run('TYCHO_BUILD_DIR=out TYCHO_CMAKE_ARGS="-DA=1  -DB=2" "$RUN" hello.lua')
      assert.equal("options: -DA=1,-DB=2\n", read(scratch .. "/out/CMakeCache.txt"))
      run('TYCHO_BUILD_DIR=out "$RUN" hello.lua')
      assert.equal("options: ,\n", read(scratch .. "/out/CMakeCache.txt"))
    end)

    it("lets two runs build one after the other", function()
      fake_cmake(":", "echo start >>order; sleep 0.2; echo end >>order")
      assert.equal("hello\nhello\n", run('"$RUN" hello.lua & "$RUN" hello.lua; wait').stdout)
      assert.equal("start\nend\nstart\nend\n", read(scratch .. "/order"))
    end)
  end)

  describe("with a package missing", function()
    before_each(function()
      fake("pkg-config", '[ "$2" != json-c ] || [ -e installed ]')
      fake("apt-get", 'echo noise; case "$*" in *install*) : >installed ;; esac')
      fake("sudo", '"$@"')
      fake("id", "echo 1000")
    end)

    it("say so, install only that one through sudo, and go on", function()
      local result = run('"$RUN" hello.lua')
      assert.matches("^tycho: installing missing packages: libjson%-c%-dev\n", result.stderr)
      assert.matches("\nsudo [^\n]*apt%-get [^\n]*install %-y %-%-no%-install%-recommends libjson%-c%-dev\n", calls())
      assert.same({ 0, "hello\n" }, { result.status, result.stdout })
    end)

    it("need no sudo as root", function()
      fake("id", "echo 0")
      assert.equal("hello\n", run('"$RUN" hello.lua').stdout)
      assert.not_matches("sudo", calls())
    end)

    it("leave apt alone once it is found", function()
      write("installed", "")
      assert.equal("hello\n", run('"$RUN" hello.lua').stdout)
      assert.not_matches("apt%-get", calls())
    end)

    it("list what to install where there is no apt", function()
      local result = run('rm bin/apt-get bin/cmake bin/luajit; "$TEST"')
      contains(result.stderr, "equivalents of: cmake luajit libjson-c-dev lua-lpeg lua-argparse lua-system lua-busted"
        .. " lua-dkjson\n")
      assert.equal(1, result.status)
    end)

    it("give the command for root where there is no sudo", function()
      local result = run('rm bin/sudo; "$RUN" hello.lua')
      contains(result.stderr, "run as root: apt-get install libjson-c-dev\n")
      assert.equal(1, result.status)
    end)

    it("stop when the installation fails", function()
      fake("apt-get", "exit 100")
      local result = run('"$RUN" hello.lua')
      contains(result.stderr, "could not install: libjson-c-dev\n")
      assert.same({ 1, "" }, { result.status, result.stdout })
    end)
  end)

  describe("test", function()
    local PASSING = 'it("passes", function() assert.is_table(jit) end)\n'

    local function fake_ctest(status, outcomes)
      local cases = outcomes:gsub("%a+", [['<testcase name="c" status="%0">']])
      fake("ctest", ("for last; do :; done; printf '%%s\\n' %s >\"$last\"; exit %d"):format(cases, status))
    end

    local function run_specs(source, command)
      write("my checkout/spec/some_spec.lua", source)
      local result = run(command or '"$TEST"')
      return { result.status, result.stdout:match("([^\n]*)\n$") }, result
    end

    before_each(function()
      fake_ctest(0, "run run")
    end)

    it("names the device, gives reasons for skips, and counts C tests with the specs", function()
      local verdict, result = run_specs(PASSING .. 'it("is fast", function() pending("needs a GPU") end)')
      assert.same({ 0, "3 passed, 0 failed, 1 skipped" }, verdict)
      contains(result.stdout, "device: fake device\n")
      contains(result.stdout, "skipped: is fast: needs a GPU\n")
    end)

    it("counts failures, errors and failed C tests", function()
      fake_ctest(8, "run fail")
      local verdict, result = run_specs([[
        it("a", function() assert.equal(1, 2) end)
        it("b", function() return #5 end)]])
      assert.same({ 1, "1 passed, 3 failed, 0 skipped" }, verdict)
      contains(result.stdout, "FAILED: b\nspec/some_spec.lua:2: attempt to get length")
    end)

    it("blames a failed after_each on its spec", function()
      local verdict, result = run_specs('after_each(function() error("a leak") end)' .. PASSING)
      assert.same({ 1, "2 passed, 1 failed, 0 skipped" }, verdict)
      contains(result.stdout, "FAILED: passes (in after_each)")
    end)

    it("fails when a file does not load", function()
      assert.same({ 1, "2 passed, 1 failed, 0 skipped" }, (run_specs("not Lua")))
    end)

    it("names a file that does not exist", function()
      local verdict, result = run_specs(PASSING, '"$TEST" absent_spec.lua')
      assert.equal(1, verdict[1])
      contains(result.stdout, "Cannot find file or directory: absent_spec.lua")
    end)

    it("fails when busted stops early, even with status 0", function()
      assert.same({ 1, "2 passed, 1 failed, 0 skipped" }, (run_specs('it("exits", function() os.exit(0, true) end)')))
    end)

    describe("with several jobs", function()
      local TWO_JOBS = 'TYCHO_TEST_JOBS=2 "$TEST" spec'

      -- A spec that passes only if the other one runs at the same time.
      local function meeting(name, other)
        return ([[it("meets", function()
          io.write("<%s") io.flush() io.open("%s", "w"):close()
          assert.equal(0, os.execute("for i in 1 2 3 4 5 6; do for j in 1 2 3 4 5 6; do for k in 1 2 3 4 5 6; do "
            .. "[ -e %s ] && exit 0; sleep 0.2; done; done; done; exit 1"))
          io.write("%s>")
        end)
        ]]):format(name, name, other, name)
      end

      local function logging(name)
        local source = 'it("%s", function() local f = io.open("../order", "a") f:write("%s,") f:close() end)\n'
        return source:format(name, name)
      end

      it("runs files at the same time, and keeps the output of each together", function()
        write("my checkout/spec/other_spec.lua", meeting("a", "b"))
        local verdict, result = run_specs(meeting("b", "a"), TWO_JOBS)
        assert.same({ 0, "2 passed, 0 failed, 0 skipped" }, verdict)
        contains(result.stdout, "spec/other_spec.lua <aa>.")
        contains(result.stdout, "spec/some_spec.lua <bb>.")
      end)

      it("spreads a slow file over processes, and runs each of its specs once", function()
        write("my checkout/spec/support/slow_files.lua", 'return { ["spec/some_spec.lua"] = 100 }')
        local source = meeting("a", "b") .. meeting("b", "a") .. PASSING:rep(3) .. 'pending("later")'
        assert.same({ 0, "5 passed, 0 failed, 1 skipped" }, (run_specs(source, TWO_JOBS)))
      end)

      it("runs specs that are tagged as alone after all others", function()
        local tag = "#" .. "alone" -- written whole, it would have this file run twice
        write("my checkout/spec/other_spec.lua", 'os.execute("sleep 0.3")' .. logging("b"))
        local source = ('describe("%s", function() %s end)'):format(tag, logging("c")) .. logging("d " .. tag)
        assert.same({ 0, "4 passed, 0 failed, 0 skipped" }, (run_specs(source .. logging("b"), TWO_JOBS)))
        assert.matches("^b,b,[cd]", read(scratch .. "/order"))
      end)

      it("starts the longest file first", function()
        write("my checkout/spec/support/slow_files.lua", 'return { ["spec/some_spec.lua"] = 9 }')
        write("my checkout/spec/other_spec.lua", logging("other") .. PASSING)
        run_specs(logging("slow"), 'TYCHO_TEST_JOBS=1 "$TEST" spec')
        assert.equal("slow,other,", read(scratch .. "/order"))
      end)

      it("counts a process or its worker that dies as a failure, and names the file", function()
        write("my checkout/spec/other_spec.lua", PASSING)
        local verdict, result = run_specs('it("dies", function() os.execute("kill -SEGV $PPID") end)', TWO_JOBS)
        assert.same({ 1, "1 passed, 1 failed, 0 skipped" }, verdict)
        contains(result.stdout, "1 failed in spec/some_spec.lua\n")
        fake("killer", "kill -KILL $PPID")
        verdict = run_specs(PASSING, "TYCHO_TEST_WRAPPER=killer " .. TWO_JOBS)
        assert.same({ 1, "0 passed, 2 failed, 0 skipped" }, verdict)
      end)

      it("refuses a number of jobs that is none", function()
        contains(run('TYCHO_TEST_JOBS=0 "$TEST"').stderr, "TYCHO_TEST_JOBS must be a positive integer, got '0'")
      end)
    end)

    it("fails when no test ran", function()
      assert.same({ 1, "0 passed, 0 failed, 0 skipped" }, (run_specs(PASSING, '"$TEST" --filter=nothing')))
    end)

    it("fails with the reason when the device is missing", function()
      write("my checkout/lua/tycho/init.lua", 'return { device = function() error("no driver") end }')
      local _, result = run_specs(PASSING)
      contains(result.stderr, "no driver")
      assert.same({ 1, "" }, { result.status, result.stdout })
    end)

    it("runs only the file that is named, from any folder", function()
      write("my checkout/spec/other_spec.lua", PASSING)
      local verdict = run_specs(PASSING, 'cd "my checkout/spec" && "$TEST" some_spec.lua')
      assert.same({ 0, "1 passed, 0 failed, 0 skipped" }, verdict)
    end)

    it("runs only the C tests with --c, and gives ctest the other arguments", function()
      fake("ctest", [[echo '<testcase name="c" status="run">' >"$6"]])
      assert.same({ 0, "1 passed, 0 failed, 0 skipped" }, (run_specs(PASSING, '"$TEST" --c -R threads')))
      contains(calls(), "ctest.xml -R threads\n")
    end)

    it("runs the tests of the packages only with --packages, which needs more programs", function()
      assert(lfs.mkdir(checkout .. "/spec/embed"))
      write("my checkout/spec/embed/packages.lua", PASSING:rep(4))
      assert.same({ 0, "3 passed, 0 failed, 0 skipped" }, (run_specs(PASSING)))
      contains(run('"$TEST" --packages').stderr, "equivalents of: git luarocks unzip zip\n")
      for _, name in ipairs({ "git", "luarocks", "unzip", "zip" }) do
        fake(name)
      end
      assert.same({ 0, "4 passed, 0 failed, 0 skipped" }, (run_specs(PASSING, '"$TEST" --packages')))
    end)

    it("runs both suites under TYCHO_TEST_WRAPPER, and heeds its status", function()
      fake("checker", 'shift; "$@"; exit 9')
      local verdict = run_specs(PASSING, 'TYCHO_TEST_WRAPPER="checker --strict" "$TEST"')
      assert.same({ 1, "3 passed, 2 failed, 0 skipped" }, verdict)
      contains(calls(), "checker --strict ctest")
      contains(calls(), "checker --strict luajit")
    end)
  end)
end)

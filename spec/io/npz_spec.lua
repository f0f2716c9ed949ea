local child = require("spec.support.child")
local files = require("spec.io.files")
local python = require("spec.support.python")
local shell = require("spec.support.shell")
local tycho = require("tycho")
local zips = require("spec.io.zips")

local npy_of, zip = zips.npy_of, zips.write
local NPY, SAMPLE = files.read(files.fixture("float32.npy")), files.sample("float32")

local function has_two_arrays(path)
  local found = {}
  for name, array in pairs(tycho.load(path)) do
    found[name] = { array:table(), tycho.load(path, { name = name }):table() }
  end
  assert.same({ x = { SAMPLE, SAMPLE }, ["größe"] = { SAMPLE, SAMPLE } }, found, path)
end

describe("a .npz file", function()
  after_each(files.clean_up)

  for _, name in ipairs({ "stored.npz", "deflated.npz" }) do
    it("loads with every dtype from NumPy's " .. name, function()
      local arrays = tycho.load(files.fixture(name))
      for _, dtype in ipairs(files.NUMPY_DTYPES) do
        assert.same({ dtype, files.sample(dtype) }, { arrays[dtype].dtype, arrays[dtype]:table() })
      end
      local cast, metadata = tycho.load(files.fixture(name), { dtype = "bfloat16", metadata = true })
      assert.same({ "bfloat16", SAMPLE }, { cast.float64.dtype, cast.float64:table() })
      assert.same({ "int8", {} }, { cast.int8.dtype, metadata })
    end)
  end

  it("keeps every bit on its way from NumPy and back", function()
    local folder = shell.quote(files.scratch(""))
    local reason = python.run("spec/io/with_numpy.py write " .. folder, python.chosen)
    if reason then
      return pending(reason)
    end
    for _, name in ipairs({ "stored", "deflated" }) do
      local arrays = tycho.load(files.scratch(name .. ".npz"))
      tycho.save(files.scratch(name .. " copy.npz"), arrays, { compress = name == "deflated" })
    end
    tycho.save(files.scratch("nothing.npz"), {})
    python.run("spec/io/with_numpy.py check " .. folder, true)
    assert.same({}, tycho.load(files.scratch("nothing.npz")))
  end)

  it("loads from every writer, also through a pipe", function()
    local reason = python.run("spec/io/with_numpy.py vary " .. shell.quote(files.scratch("")), python.chosen)
    if reason then
      return pending(reason)
    end
    for _, writer in ipairs({ "savez", "savez_compressed", "zipfile" }) do
      has_two_arrays(files.scratch(writer .. ".npz"))
      has_two_arrays(files.scratch(writer .. " streamed.npz"))
    end
  end)

  it("loads from Info-ZIP, whose members' headers may differ from its directory", function()
    if select(2, shell.run("command -v zip")) ~= 0 then
      return pending("zip is not installed")
    end
    files.write("x.npy", NPY)
    files.write("größe.npy", NPY)
    for i, command in ipairs({ "%s *.npy", "-0 %s *.npy", "-fz %s *.npy", "-fd %s *.npy", "- *.npy | cat >%s" }) do
      shell.output(("cd %s && zip -q %s"):format(shell.quote(files.scratch("")), command:format(i .. ".npz")))
      has_two_arrays(files.scratch(i .. ".npz"))
    end
  end)

  it("notices a damaged name, and gives neither of two arrays with one name", function()
    local whole = files.read(zip({ "x.npy", NPY }, { "y.npy", NPY }))
    local function renamed(name)
      return files.write("renamed.npz", (whole:gsub("^(.*)y%.npy", "%1" .. name)))
    end
    for _, name in ipairs({ "z.npy", "y.nqy", "y/npy" }) do
      files.refused(renamed(name), "the zip archive is damaged: its header has another name than the directory")
      assert.same(SAMPLE, tycho.load(renamed(name), { name = "x" }):table())
    end
    files.refused(files.write("local.npz", (whole:gsub("y%.npy", "z.npy", 1))), "array 'y': the zip archive is damaged")
    files.refused(renamed("x.npy"), "array 'x': the archive has it twice")
    files.fails("io", "array 'x': the archive has it twice", tycho.load, renamed("x.npy"), { name = "x" })
  end)

  it("holds the members that NumPy would write, from strided arrays and any device", function()
    local columns = tycho.array({ { -1.5, 1 }, { 0, 2 }, { 0.25, 12 } })
    local on_cpu = tycho.array(SAMPLE, { device = "cpu" })
    local arrays = { a = columns:transpose(), b = on_cpu, c = columns:host():transpose() }
    tycho.save(files.scratch("x.npz"), arrays, { stream = tycho.Stream() })
    local bytes, at = files.read(files.scratch("x.npz")), 0
    for _, name in ipairs({ "a", "b", "c" }) do
      at = assert(bytes:find(name .. ".npy" .. NPY, at + 1, true))
    end
  end)

  it("has the same bytes whatever the time zone", function()
    local script = "local t = require('tycho') t.save(%q, { b = t.arange(3), a = t.zeros(2) }, { compress = true })"
    for i, zone in ipairs({ "AAA-13", "BBB+11" }) do
      child.output(script:format(files.scratch(i .. ".npz")), { TZ = zone })
    end
    assert.equal(files.read(files.scratch("1.npz")), files.read(files.scratch("2.npz")))
    assert.equal("\0\0\33\0", files.read(files.scratch("1.npz")):sub(11, 14)) -- midnight, 1980-01-01
  end)

  it("passes through the smallest chunk, in both directions", function()
    local x = tycho.arange(10000)
    files.capped(true, 512, function()
      tycho.save(files.scratch("x.npz"), { x = x, y = x:slice(0, nil, nil, -3) }, { compress = true })
      local arrays = tycho.load(files.scratch("x.npz"))
      assert.same({ x:table(), x:slice(0, nil, nil, -3):table() }, { arrays.x:table(), arrays.y:table() })
    end)
  end)

  it("loads zeros, which deflate packs as tightly as it can", function()
    tycho.save(files.scratch("x.npz"), { x = tycho.zeros(2 ^ 25, "uint8") }, { compress = true })
    assert.is_true(#files.read(files.scratch("x.npz")) < 2 ^ 25 / 1000)
    assert.equal(0, tycho.load(files.scratch("x.npz")).x:max():item())
  end)

  it("may have been zipped again, with folders and other files", function()
    local arrays = tycho.load(zip({ "run/", "" }, { "run/x.npy", NPY }, { "__MACOSX/run/._x.npy", "\0\5\22\7" },
      { "README", "text" }))
    assert.same({ "run/x", SAMPLE }, { next(arrays), arrays["run/x"]:table() })
    assert.is_nil(next(arrays, "run/x"))
  end)

  it("names the array that cannot be loaded, and gives the others by name", function()
    local path = zip({ "x.npy", NPY }, { "labels.npy", files.read(files.fixture("object.npy")) })
    files.refused(path, "array 'labels': cannot load the dtype '|O'")
    files.refused(path, "The other arrays can be loaded by `name`")
    assert.same(SAMPLE, tycho.load(path, { name = "x" }):table())
    files.fails("io", "array 'labels': cannot load", tycho.load, path, { name = "labels" })
    local x, labels = unpack(tycho.list_arrays(path))
    assert.same({ name = "x", dtype = "float32", shape = { 2, 3 } }, x)
    assert.same({ name = "labels", problem = labels.problem:match("^cannot load the dtype '|O'.*") }, labels)
    files.refused(zip({ "__metadata__.npy", NPY }), "no array can have that name")
  end)

  it("is refused when it is damaged", function()
    files.refused(zip({ "x.npy", NPY, crc = 1 }), "array 'x': the file is damaged: the data does not match its")
    files.refused(zip({ "x.npy", npy_of(0), crc = 1 }), "checksum")
    files.refused(zip({ "x.npy", NPY:sub(1, -2) }), "array 'x': the file is truncated")
    files.refused(zip({ "x.npy", NPY .. "ab" }), "it has 2 bytes after its data")
    files.refused(zip({ "x.npy", NPY .. "ab", size = #NPY }), "array 'x': ")
    files.refused(zip({ "x.npy", "1,2,3" }), "magic of a .npy file")
    files.refused(zip({ "x.npy", "\7" .. NPY, method = 8 }), "array 'x': the zip archive is damaged")
    files.refused(zip({ "x.npy", NPY }, { "x.npy", NPY }), "array 'x': the archive has it twice")
    local whole = files.read(files.fixture("deflated.npz"))
    files.refused(files.write("cut.npz", whole:sub(1, -30)), "the zip archive is truncated")
  end)

  it("gives an error or the right values, whichever byte is changed", function()
    tycho.save(files.scratch("x.npz"), { x = tycho.array(SAMPLE) }, { compress = true })
    local whole, refused = files.read(files.scratch("x.npz")), 0
    for at = 1, #whole do
      local path = files.write("y.npz", whole:sub(1, at - 1), string.char(255 - whole:byte(at)), whole:sub(at + 1))
      local ok, result = pcall(tycho.load, path, { name = "x" })
      if ok then
        assert.same(SAMPLE, result:table(), at)
      else
        refused = refused + 1
        assert.matches("tycho: io: load: " .. path, result, 1, true)
      end
    end
    assert.is_true(refused > #whole / 2)
  end)

  it("is refused or whole, whichever bit is flipped, and refused wherever NumPy refuses it", function()
    local reason = python.run("spec/io/with_numpy.py flip " .. shell.quote(files.scratch("")), python.chosen)
    if reason then
      return pending(reason)
    end
    for _, name in ipairs({ "savez", "savez_compressed" }) do
      local whole, verdicts = files.read(files.scratch(name .. ".npz")), files.read(files.scratch(name .. ".txt"))
      assert.equal(8 * #whole, #verdicts)
      for position = 0, #verdicts - 1 do
        local at = math.floor(position / 8) + 1
        local flipped = string.char(require("bit").bxor(whole:byte(at), 2 ^ (position % 8)))
        local path = files.write("flipped.npz", whole:sub(1, at - 1), flipped, whole:sub(at + 1))
        local ok, arrays = pcall(tycho.load, path)
        if ok then
          assert.equal(".", verdicts:sub(position + 1, position + 1), name .. ", bit " .. position)
          assert.same({ { 1, 2 }, { 3 } }, { arrays.x:table(), arrays["größe"]:table() })
        elseif not arrays:find("tycho: io: ", 1, true) then
          error(arrays)
        end
      end
    end
  end)

  it("is refused, before anything is allocated, when it claims more than it can hold", function()
    local header, shared = npy_of(1e9), npy_of(1000) .. ("x"):rep(1000)
    files.capped(false, 0, function()
      for method = 0, 8, 8 do
        files.refused(zip({ "x.npy", header, size = #header + 1e9, method = method }), "more than the file can hold")
      end
      files.refused(zip({ "x.npy", header, size = #header + 1e9, packed = #header + 1e9 }), "more than the file")
      files.refused(zip({ "x.npy", shared }, { "y.npy", shared, at = 0 }), "array 'y': it claims")
    end)
  end)

  it("is told from other zip archives", function()
    files.refused(zip({ "x.npy", NPY, flags = 1 }), "it is encrypted")
    files.refused(zip({ "x.npy", NPY, method = 12 }), "must be stored or deflated")
    files.refused(zip({ "notes.txt", "text" }), "a zip archive without a .npy file")
  end)

  it("is not written where it would lose something, and leaves the old file whole", function()
    local path, x, half = files.write("x.npz", "old"), tycho.zeros(1000), tycho.zeros(1, "bfloat16")
    files.fails("unsupported", "array 'w': .npy has no bfloat16", tycho.save, path, { x = x, w = half })
    files.fails("argument", "no metadata", tycho.save, path, { x = x }, { metadata = { a = "b" } })
    files.fails("argument", "at most 65531 bytes", tycho.save, path, { [("n"):rep(65532)] = x })
    files.fails("argument", "array 'a?b': a name in a .npz file can have no", tycho.save, path, { ["a\1b"] = x })
    files.capped(true, 0, function()
      files.fails("memory", "pinned", tycho.save, path, { x = x })
    end)
    assert.same({ "old", { "x.npz" } }, { files.read(path), files.list(files.scratch("")) })
  end)

  it("is the only format that can be compressed", function()
    local x, options = tycho.zeros(1), { compress = true }
    files.fails("argument", "only a .npz file", tycho.save, files.scratch("x.safetensors"), { x = x }, options)
    files.fails("argument", "compress needs", tycho.save, files.scratch("x.npy"), x, options)
  end)
end)

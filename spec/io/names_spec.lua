-- Looking into a file: `list_arrays`, and `load` with a name.
local files = require("spec.io.files")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local INDEX = files.fixture("model.safetensors.index.json")

describe("tycho.list_arrays", function()
  it("lists every format in the order of its data, and allocates no array", function()
    files.capped(false, 0, function()
      assert.same({ { dtype = "float32", shape = { 2, 3, 4 } } }, tycho.list_arrays(files.fixture("fortran.npy")))
      assert.same({
        { name = "ids", dtype = "int64", shape = { 2, 3 } },
        { name = "a.weight", dtype = "float32", shape = { 2, 3 } },
        { name = "b.weight", dtype = "bfloat16", shape = { 2, 3 } },
      }, tycho.list_arrays(INDEX))
      local expected = {}
      for i, dtype in ipairs(files.NUMPY_DTYPES) do
        expected[i] = { name = dtype, dtype = dtype, shape = { 2, 3 } }
      end
      assert.same(expected, tycho.list_arrays(files.fixture("deflated.npz")))
      assert.equal(#files.DTYPES, #tycho.list_arrays(files.fixture("dtypes.safetensors")))
    end)
  end)

  it("refuses what load refuses", function()
    files.fails("io", "pickle.bin: it is a pickle", tycho.list_arrays, files.fixture("pickle.bin"))
    files.fails("argument", "the path is empty", tycho.list_arrays, "")
    files.fails("argument", "the path must be a string", tycho.list_arrays, {})
  end)
end)

describe("tycho.load with a name", function()
  it("allocates only that array", function()
    local names = { ["dtypes.safetensors"] = "int16", ["stored.npz"] = "int16", ["deflated.npz"] = "int16" }
    files.capped(false, 512, function()
      for file, name in pairs(names) do
        assert.same(files.sample(name), tycho.with(tycho.load(files.fixture(file), { name = name }), function(x)
          return x:table()
        end))
      end
    end)
  end)

  it("finds it in any shard, and casts it as it would in the table", function()
    assert.same(files.sample("bfloat16"), tycho.load(INDEX, { name = "b.weight" }):table())
    local ids = tycho.load(INDEX, { name = "ids", dtype = "float16" })
    assert.same({ "int64", files.sample("int64") }, { ids.dtype, ids:table() })
    assert.equal("float16", tycho.load(INDEX, { name = "b.weight", dtype = "float16" }).dtype)
    files.fails("argument", "dtype must be a float", tycho.load, INDEX, { name = "ids", dtype = "int32" })
  end)

  it("reads only the rows that are asked for", function()
    local whole = files.sample("bfloat16")
    for _, case in ipairs({ { 0, 1, { whole[1] } }, { 1, 2, { whole[2] } }, { 0, 2, whole }, { 2, 2, {} } }) do
      local options = { name = "b.weight", rows = { case[1], case[2] }, dtype = "float32" }
      assert.same(case[3], tycho.load(INDEX, options):table())
    end
    assert.same(whole, tycho.load(INDEX, { name = "b.weight" }):table())
    for _, rows in ipairs({ { 1, 3 }, { 2, 1 } }) do
      files.fails("argument", "rows must be a range within 0 to 2", tycho.load, INDEX, { name = "ids", rows = rows })
    end
    files.fails("argument", "rows must be { start, stop }", tycho.load, INDEX, { name = "ids", rows = { 1 } })
    files.fails("argument", "rows needs the name", tycho.load, INDEX, { rows = { 0, 1 } })
    files.fails("unsupported", "only a safetensors file", tycho.load, files.fixture("stored.npz"),
      { name = "int16", rows = { 0, 1 } })
  end)

  it("gives the others beside a tensor that no array can hold, also from shards", function()
    finally(files.clean_up)
    local path = files.safetensors("{" .. table.concat({
      files.tensor("scale", "F8_E8M0", "2", 0, 2),
      files.tensor("x", "U8", "1", 2, 3),
      files.tensor("deep", "U8", "1,1,1,1,1,1,1,1,1", 3, 4),
    }, ",") .. "}", "ab\7c")
    local shard = path:match("[^/]+$")
    local index = files.write("index.json", (('{"weight_map": {"scale": "@", "x": "@"}}'):gsub("@", shard)))
    for _, file in ipairs({ path, index }) do
      assert.same({ 7 }, tycho.load(file, { name = "x" }):table())
      local scale, x = unpack(tycho.list_arrays(file))
      assert.same({ name = "scale", problem = "Tycho has no dtype for 'F8_E8M0'" }, scale)
      assert.same({ name = "x", dtype = "uint8", shape = { 1 } }, x)
      files.refused(file, "tensor 'scale': Tycho has no dtype for 'F8_E8M0'. The other arrays can be loaded by `name`")
      files.fails("io", "tensor 'scale': Tycho has no dtype", tycho.load, file, { name = "scale" })
    end
    files.fails("io", "tensor 'deep': the shape has 9 dimensions", tycho.load, path, { name = "deep" })
    assert.same({ 7 }, tycho.load(files.write("index.json", ('{"weight_map": {"x": "%s"}}'):format(shard))).x:table())
  end)

  for _, case in ipairs({ { "m.safetensors" }, { "m.npz" }, { "m.safetensors", "index.json" } }) do
    local function prepare(arrays)
      tycho.save(files.scratch(case[1]), arrays)
      local entries = {}
      for name in pairs(arrays) do
        entries[#entries + 1] = ('"%s": "%s"'):format(name, case[1])
      end
      return case[2] and files.write(case[2], '{"weight_map": {' .. table.concat(entries, ",") .. "}}")
        or files.scratch(case[1])
    end

    -- Headers are kept only once the file's timestamps can tell a change.
    local function load_until_kept(path, name)
      tycho.load(path, { name = name })
      local whole_seconds = shell.output("stat -c %z " .. shell.quote(path)):find(".000000000", 1, true)
      shell.output(whole_seconds and "sleep 2.1" or "sleep 0.05")
      tycho.load(path, { name = name })
    end

    it("does not read the headers again for each name of " .. (case[2] or case[1]), function()
      finally(files.clean_up)
      local arrays = {}
      for i = 1, 300 do
        arrays["a" .. i] = tycho.array({ i })
      end
      local path = prepare(arrays)
      local function bytes_read()
        local ok, counters = pcall(shell.read, "/proc/self/io")
        return ok and tonumber(counters:match("rchar: (%d+)")) or 0
      end
      load_until_kept(path, "a1")
      local before = bytes_read()
      for i = 1, 300 do
        assert.equal(i, tycho.load(path, { name = "a" .. i }):item())
      end
      if before == 0 then
        return pending("the system does not count the bytes that a process reads")
      end
      assert.is_true(bytes_read() - before < 300 * 2000)
    end)

    it("sees every change to " .. (case[2] or case[1]) .. ", also in place and at the same size", function()
      finally(files.clean_up)
      local versions, path = {}, nil
      for i, dtype in ipairs({ "int32", "float32" }) do
        path = prepare({ x = tycho.array({ 5 }, dtype), y = tycho.array({ 6 }, dtype) })
        versions[i] = { dtype = dtype, bytes = files.read(files.scratch(case[1])) }
      end
      assert.equal(#versions[1].bytes, #versions[2].bytes)
      for turn = 1, 40 do
        local version = versions[turn % 2 + 1]
        local file = assert(io.open(files.scratch(case[1]), "r+b"))
        assert(file:write(version.bytes) and file:close())
        local x = tycho.load(path, { name = "x" })
        assert.same({ version.dtype, 5 }, { x.dtype, x:item() })
        if turn % 20 == 1 then
          load_until_kept(path, "x")
        end
      end
      load_until_kept(path, "x")
      assert.equal(7, tycho.load(prepare({ z = tycho.array({ 7 }) }), { name = "z" }):item())
      load_until_kept(path, "z")
      os.remove(files.scratch(case[1]))
      files.fails("io", "cannot open the file", tycho.load, path, { name = "z" })
    end)
  end

  it("says when it is not there", function()
    for _, path in ipairs({ INDEX, files.fixture("dtypes.safetensors"), files.fixture("stored.npz") }) do
      for _, name in ipairs({ "int", "int16.npy", "" }) do
        files.fails("io", ("%s: it has no array named '%s'"):format(path, name), tycho.load, path, { name = name })
      end
    end
    files.fails("io", "no names", tycho.load, files.fixture("float32.npy"), { name = "x" })
    files.fails("argument", "name must be a string", tycho.load, INDEX, { name = 1 })
    files.fails("argument", "leave out the name", tycho.load, INDEX, { name = "ids", metadata = true })
  end)
end)

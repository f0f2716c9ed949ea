-- Loading and saving .safetensors, against files that the reference library wrote.
local files = require("spec.io.files")
local refused = require("spec.support.expect").refused
local tycho = require("tycho")

local tensor = files.tensor
local DTYPES, ODD = files.fixture("dtypes.safetensors"), files.fixture("odd.safetensors")

local function made(data, ...)
  return files.safetensors("{" .. table.concat({ ... }, ",") .. "}", data)
end

local function saved(arrays, options)
  tycho.save(files.scratch("saved.safetensors"), arrays, options)
  return files.read(files.scratch("saved.safetensors"))
end

describe(".safetensors", function()
  after_each(files.clean_up)

  it("loads every dtype into an aligned allocation of its own, and the metadata", function()
    local arrays, metadata = tycho.load(DTYPES, { metadata = true })
    assert.same({ format = "pt" }, metadata)
    for _, dtype in ipairs(files.DTYPES) do
      local x = arrays[dtype]
      assert.equal(dtype, x.dtype)
      assert.same(files.sample(dtype), x:table())
      assert.same({ x.nbytes, 0 }, { x.allocated_nbytes, x.ptr % 256 })
      arrays[dtype] = nil
    end
    assert.same({}, arrays)
  end)

  it("casts only the floats to a float dtype, and refuses any other", function()
    local halves = tycho.load(DTYPES, { dtype = "float16" })
    for _, dtype in ipairs(files.DTYPES) do
      assert.equal(dtype:find("float") and "float16" or dtype, halves[dtype].dtype)
      assert.same(files.sample(dtype), halves[dtype]:table())
    end
    refused("argument", "must be a float", tycho.load, DTYPES, { dtype = "int8" })
  end)

  it("returns the metadata only on request, so that a load can be an argument of save", function()
    assert.equal(1, select("#", tycho.load(DTYPES)))
  end)

  it("loads the shapes [] and [0], and any name", function()
    local arrays, metadata = tycho.load(ODD, { metadata = true })
    assert.same({}, metadata)
    assert.same({ {}, 42 }, { arrays.scalar.shape, arrays.scalar:item() })
    assert.same({ 0, 3 }, arrays.empty.shape)
    assert.same({ 0 }, arrays[""]:table())
    assert.same({ 0, 1 }, arrays['a "b"/\\\n']:table())
    assert.same({ 0, 1, 2 }, arrays["größe 重み 🙂"]:table())
  end)

  it("loads unaligned tensors in any order, after a header of any length", function()
    local entries = { tensor("x", "F32", "1", 1, 5), tensor("none", "F64", "0", 1, 1), tensor("b", "U8", "", 0, 1) }
    local header = "{" .. table.concat(entries, ",") .. ',"__metadata__":null}'
    -- The last three lengths start the file as JSON, a pickle and a gzip stream do.
    for _, length in ipairs({ 257, 258, 259, 0x17B, 0x280, 0x8B1F }) do
      local path = files.safetensors(header .. (" "):rep(length - #header), "\7\0\0\192\63")
      local arrays = tycho.load(path)
      assert.same({ 7, 1.5, { 0 } }, { arrays.b:item(), arrays.x:item(), arrays.none.shape })
      assert.equal(1.5, tycho.load(path, { dtype = "float64" }).x:item())
    end
  end)

  it("refuses ranges that do not fill the data exactly", function()
    local a = tensor("a", "U8", "2", 0, 2)
    files.refused(made("abcd", tensor("a", "F32", "1000,1000", 0, 4)), "needs 4000000 bytes, but its offsets span 4")
    files.refused(made("abcd", tensor("a", "F32", "1", 4, 0)), "tensor 'a': its offsets [4, 0] are reversed")
    files.refused(made("ab", a, a), "duplicate name")
    files.refused(made("ab", a, (a:gsub('^"a"', '"\\u0061"'))), "duplicate name")
    files.refused(made("ab", (a:gsub('"dtype"', '"dtype":"I8","dtype"'))), "duplicate name")
    files.refused(made("abc", a, tensor("b", "U8", "2", 1, 3)), "'a' and 'b' overlap")
    files.refused(made("abcd", a, tensor("b", "U8", "1", 3, 4)), "a hole of 1 bytes before the tensor 'b'")
    files.refused(made("abcd", a), "2 trailing bytes")
    files.refused(made("ab", tensor("a", "U8", "1000000000000", 0, 1e12)), "truncated")
  end)

  it("refuses a bad entry, naming it", function()
    files.refused(made("", tensor("a", "F32", "4294967296,4294967296", 0, 0)), "too large")
    files.refused(made("", tensor("a", "F32", "99999999999999999999", 0, 0)), "must be a list of integers")
    files.refused(made("a", tensor("a", "U8", "1,1,1,1,1,1,1,1,1", 0, 1)), "9 dimensions")
    files.refused(made("a", tensor("a", "F8_E8M0", "1", 0, 1)), "tensor 'a': Tycho has no dtype for 'F8_E8M0'")
    for _, shape in ipairs({ "-1", "1.0", '"1"' }) do
      files.refused(made("a", tensor("a", "U8", shape, 0, 1)), "tensor 'a': 'shape' must be")
    end
    files.refused(made("a", tensor("a", "U8", "1", -1, 0)), "'data_offsets' must be")
    files.refused(made("", '"a":{"shape":[0]}'), "'dtype' must be")
    files.refused(made("", '"a":1'), "must be a JSON object")
    files.refused(made("a", tensor("a\\u0000b", "U8", "1", 0, 1)), "zero byte")
    files.refused(made("", '"__metadata__":{"step":1}'), "the metadata 'step' must be a string")
    files.refused(made("", '"__metadata__":"pt"'), "must be a JSON object of strings")
  end)

  it("refuses a bad header", function()
    files.refused(files.safetensors('{"a"'), "not valid JSON")
    files.refused(files.safetensors('{"\255":1}'), "not valid JSON")
    files.refused(files.safetensors('{"a":' .. ("["):rep(5000)), "not valid JSON")
    files.refused(files.safetensors(""), "not valid JSON")
    files.refused(files.safetensors("[]"), "must be a JSON object")
    files.refused(files.write("x.safetensors", files.little_endian(100000001, 8), "{}"), "the limit is 100000000")
    files.refused(files.write("x.safetensors", ("\253"):rep(20)), "not a safetensors file")
  end)

  it("refuses a file that is cut anywhere", function()
    local bytes = files.read(DTYPES)
    for _, length in ipairs({ 1, 7, 8, 9, 500, #bytes - 100, #bytes - 1 }) do
      files.refused(files.write("cut.safetensors", bytes:sub(1, length)), "truncated")
    end
  end)

  it("saves the bytes that the reference writer does", function()
    local arrays = {}
    for _, dtype in ipairs(files.DTYPES) do
      arrays[dtype] = tycho.array(files.sample(dtype), dtype)
    end
    assert.equal(files.read(DTYPES), saved(arrays, { metadata = { format = "pt" } }))
    assert.equal(files.read(ODD), saved(tycho.load(ODD), { metadata = {} }))
  end)

  it("sorts the metadata, and saves an empty table", function()
    local metadata = { b = "2", a = "", ["é"] = "ü\n", c = "3" }
    local header = '{"__metadata__":{"a":"","b":"2","c":"3","é":"ü\\n"}}   '
    assert.equal(files.little_endian(#header, 8) .. header, saved({}, { metadata = metadata }))
    assert.same({ {}, metadata }, { tycho.load(files.scratch("saved.safetensors"), { metadata = true }) })
  end)

  it("refuses to save what the format cannot hold", function()
    local x = tycho.zeros(1)
    files.fails("argument", "'__metadata__'", saved, { a = x, __metadata__ = x })
    files.fails("argument", "the name 'caf?' is not valid UTF-8", saved, { ["caf\233"] = x })
    files.fails("argument", "zero byte", saved, { ["a\0b"] = x })
    files.fails("argument", "the name of an array must be a string, got 1", saved, { x })
    files.fails("argument", "the entry 'layer' must be an array, got table", saved, { layer = { w = x } })
    files.fails("argument", "the metadata 'step' must be a string", saved, { a = x }, { metadata = { step = 1 } })
    files.fails("argument", "not valid UTF-8", saved, { a = x }, { metadata = { note = "\255" } })
    files.fails("argument", "metadata must be a table", saved, { a = x }, { metadata = "pt" })
    x:free()
    files.fails("argument", "the entry 'a' is a freed DeviceArray", saved, { a = x })
    assert.same({}, files.list(files.scratch("")))
  end)
end)

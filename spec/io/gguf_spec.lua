-- The fixtures and their values are from PyPI's `gguf`: see fixtures/write_gguf.py.
local expect = require("spec.support.expect")
local files = require("spec.io.files")
local tycho = require("tycho")
local writer = require("bench.gguf.writer")

local TYPES, SPLIT = files.fixture("types.gguf"), "split-%05d-of-00003.gguf"
local QUANTIZED = { "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K" }

local integer = files.little_endian

local function counted(text)
  return integer(#text, 8) .. text
end

local function header(tensors, keys, ...)
  return files.write("made.gguf", "GGUF", integer(3, 4), integer(tensors, 8), integer(keys, 8), ...)
end

local function tensor(name, kind, shape, offset)
  return { name = name, type = kind, shape = shape, data = "\1\2\3", offset = offset }
end

local function made(tensors, metadata)
  return writer.write(files.scratch("made.gguf"), metadata or {}, tensors)
end

describe("a GGUF file", function()
  after_each(files.clean_up)

  for _, kind in ipairs(QUANTIZED) do
    it("gives exactly the reference's values of " .. kind, function()
      local expected = tycho.load(TYPES, { name = kind .. ".values" })
      for _, array in ipairs({ tycho.load(TYPES)[kind], tycho.load(TYPES, { name = kind }) }) do
        assert.same({ "int" .. kind:sub(2, 2), "float32", expected.shape }, { array.format, array.dtype, array.shape })
        assert.same(expected:table(), array:dequantize():table())
      end
    end)
  end

  it("gives plain tensors as arrays, and takes a dtype for both kinds", function()
    local arrays = tycho.load(TYPES)
    for dtype in ("float16 bfloat16 float32 float64 int8 int16 int32 int64"):gmatch("%S+") do
      assert.same({ dtype, files.sample(dtype) }, { arrays[dtype].dtype, arrays[dtype]:table() })
    end
    arrays = tycho.load(TYPES, { names = { "Q4_K", "int8", "float32" }, dtype = "bfloat16" })
    assert.same({ "bfloat16", "int8", "bfloat16" }, { arrays.Q4_K.dtype, arrays.int8.dtype, arrays.float32.dtype })
    assert.is_nil(arrays.Q4_0)
    files.fails("argument", "float64", tycho.load, TYPES, { dtype = "float64" })
  end)

  it("gives its metadata with their types, also alone", function()
    local expected = {
      ["general.architecture"] = "none", uint8 = 255, int8 = -128, uint16 = 65535, int16 = -32768, uint32 = 2 ^ 32 - 1,
      int32 = -2 ^ 31, uint64 = 2 ^ 53, int64 = -2 ^ 53, float32 = 0.25, float64 = 0.1, bool = true, string = "é\n",
      list = { { 1, -2 }, { "a", "" }, { { 0.5 } } },
    }
    assert.same(expected, select(2, tycho.load(TYPES, { metadata = true })))
    assert.same({ {}, expected }, { tycho.load(TYPES, { names = {}, metadata = true }) })
  end)

  it("is listed in the order of its data", function()
    local entries = tycho.list_arrays(TYPES)
    assert.same({ name = "float16", dtype = "float16", shape = { 2, 3 } }, entries[1])
    assert.same({ name = "Q4_0", dtype = "float32", shape = { 2, 2, 96 }, quantization = "Q4_0" }, entries[9])
  end)

  it("passes through chunks that split its blocks, and only one tensor takes memory twice", function()
    local rows = tycho.load(TYPES, { name = "Q6_K.values" })
    files.capped(true, 512, function()
      assert.same(rows:table(), tycho.load(TYPES).Q6_K:dequantize():table())
    end)
    local list = {}
    for i = 1, 4 do
      list[i] = tensor("t" .. i, "Q8_0", { 2048, 1920 })
      list[i].data = ("\0\60" .. string.char(i):rep(32)):rep(1000)
    end
    local path = made(list)
    collectgarbage()
    tycho.memory.trim()
    local before, arrays = tycho.memory.stats().in_use, tycho.load(path)
    assert.is_true(tycho.memory.stats().peak - before < 5.5 * arrays.t1.nbytes)
    assert.is_true(arrays.t4:dequantize():eq(4):all():item())
  end)

  it("may have any alignment, version 2, and no padding after its last tensor", function()
    local list = { tensor("a", "F32", { 1 }), tensor("b", "I32", {}) }
    list[2].data = integer(7, 4)
    local bytes = files.read(made(list, { ["general.alignment"] = 256 }))
    assert.equal(7, tycho.load(files.write("model.bin", "GGUF\2", bytes:sub(6, -253))).b:item())
  end)

  it("names a type that is not implemented, and one that is", function()
    local path = made({ tensor("a", "Q3_K", { 1, 256 }), tensor("b", "F32", { 1 }), tensor("c", 99, { 1 }) })
    files.refused(path, "tensor 'a': the type Q3_K is not implemented; get the model as Q4_K_M")
    assert.matches("the type number 99 is not implemented", tycho.list_arrays(path)[3].problem)
    assert.equal(1, tycho.load(path, { name = "b" }).size)
  end)

  it("is refused wherever it is cut", function()
    local bytes = files.read(TYPES)
    for size = 4, #bytes - 1, 53 do
      expect.refused("io", "truncated", tycho.list_arrays, files.write("cut.gguf", bytes:sub(1, size)))
    end
    files.refused(files.write("cut.gguf", bytes:sub(1, -2)), "tensor 'Q6_K.values': the file is truncated")
  end)

  it("is refused if its tensors are not where they can be", function()
    local function refused(cause, list, metadata)
      files.refused(files.write("made.gguf", writer.header(metadata or {}, list), ("\0"):rep(256)), cause)
    end
    refused("the tensors 'a' and 'b' overlap", { tensor("a", "F32", { 9 }), tensor("b", "F32", { 1 }, 32) })
    refused("two tensors are named 'a'", { tensor("a", "F32", { 1 }), tensor("a", "F32", { 1 }) })
    refused("its offset 4 is no multiple of the alignment 32", { tensor("a", "F32", { 1 }, 4) })
    refused("truncated", { tensor("a", "F32", { 1 }, -32LL) })
    refused("its rows have 48 values, but Q4_0 has blocks of 32", { tensor("a", "Q4_0", { 2, 48 }) })
    refused("it is Q4_0, but has no values", { tensor("a", "Q4_0", { 0, 32 }) })
    refused("tensor 'a': ", { tensor("a", "Q8_0", { 2 ^ 32, 2 ^ 32 }) })
    refused("it has an axis of size 9223372036854775808", { tensor("a", "F32", { 0, 2 ^ 63 }) })
    refused("it has 5 dimensions", { tensor("a", "F32", { 1, 1, 1, 1, 1 }) })
    refused("the name of a tensor is not UTF-8", { tensor("a\0", "F32", { 1 }) })
    refused("must be a power of two, got 48", {}, { ["general.alignment"] = 48 })
    refused("'general.alignment' must be an integer", {}, { ["general.alignment"] = "wide" })
  end)

  it("is refused if it is of another kind", function()
    files.refused(files.write("made.gguf", "GGUF\1\0\0\0", ("\0"):rep(8)), "it is GGUF of version 1")
    files.refused(files.write("made.gguf", "GGUF\0\0\0\3", ("\0"):rep(16)), "it is a big-endian GGUF file")
    files.refused(files.write("made.bin", "tjgg\3\0\0\0"), "a format that GGUF has replaced")
    files.refused(files.write("made.gguf", "Not found"), "it does not start with the magic of a GGUF file")
    local entry = counted("k") .. integer(0, 4) .. "x"
    files.refused(header(0, 2, entry, entry), "metadata 'k': the file has it twice")
    files.refused(header(0, 1, counted("k"), integer(13, 4)), "13 is no type of value")
  end)

  it("is refused at once past a limit, and taken at it", function()
    local function sparse(path)
      local file = assert(io.open(path, "r+b"))
      assert(file:seek("set", 2 ^ 27) and file:write("\0") and file:close())
      return path
    end
    local function list(kind, count)
      return counted("k") .. integer(9, 4) .. integer(kind, 4) .. integer(count, 8)
    end
    files.refused(header(2 ^ 20 + 1, 0), "the header claims 1048577 tensors, and the limit is 1048576")
    files.refused(header(0, 2 ^ 16 + 1), "the header claims 65537 keys of metadata, and the limit is 65536")
    files.refused(header(0, 1, integer(65536, 8)), "a key of the metadata has 65536 bytes, and the limit is 65535")
    files.refused(header(0, 1, list(8, -1LL)), "truncated or damaged")
    files.refused(sparse(header(0, 1, counted("k"), integer(8, 4), integer(1e8, 8))), "limit of 100000000 bytes")
    files.refused(sparse(header(0, 1, list(0, 2 ^ 24 + 1))), "more than the limit of 16777216 items")
    assert.same({}, tycho.list_arrays(sparse(header(0, 1, list(0, 2 ^ 24)))))
    local deeper = integer(9, 4) .. integer(1, 8)
    files.refused(header(0, 1, list(9, 1), deeper:rep(7), ("\0"):rep(12)), "nest more than 8 levels")
    local _, metadata = tycho.load(header(0, 1, list(9, 1), deeper:rep(6), ("\0"):rep(12)), { metadata = true })
    assert.same({ { { { { { { {} } } } } } } }, metadata.k)
  end)
end)

describe("a split GGUF file", function()
  after_each(files.clean_up)

  local function copy(from, to)
    return files.write(SPLIT:format(to or from), files.read(files.fixture(SPLIT:format(from))))
  end

  it("is loaded whole from its first shard", function()
    local first = files.fixture(SPLIT:format(1))
    local arrays, metadata = tycho.load(first, { metadata = true })
    assert.same({ { 0, 0 }, { 1, 1 }, { 2, 2 } }, { arrays.t0:table(), arrays.t1:table(), arrays.t2:table() })
    assert.same({ "none", 3 }, { metadata["general.architecture"], #tycho.list_arrays(first) })
    assert.same({ 2, 2 }, tycho.load(first, { name = "t2" }):table())
  end)

  it("has the first shard's alignment in the others, or the usual one", function()
    for _, case in ipairs({ { 4096, 4096 }, { 4096, 32 }, { 64, 64 }, { 64, 32 }, { 8, 8 }, { 8, 32 } }) do
      for length = 1, 64, 9 do -- of a name, which moves the end of the header
        local first, second = files.scratch("m-00001-of-00002.gguf"), files.scratch("m-00002-of-00002.gguf")
        local name, data = ("t"):rep(length), writer.bytes("float", 1.5) .. writer.bytes("float", -2)
        writer.write(first, { ["split.count"] = 2, ["general.alignment"] = case[1] }, {})
        writer.write(second, { ["split.no"] = 1, ["split.count"] = 2, ["general.alignment"] = case[2] },
          { { name = name, shape = { 2 }, type = "F32", data = data } })
        files.write("m-00002-of-00002.gguf", (files.read(second):gsub("general%.alignment", "general.something")))
        assert.same({ 1.5, -2 }, tycho.load(first)[name]:table())
      end
    end
  end)

  it("names a shard that is missing, misplaced or of another model", function()
    local first = copy(1)
    files.refused(copy(2), "it is shard 2 of 3; load the first, whose name must end in '-00001-of-00003.gguf'")
    files.refused(files.write("renamed.gguf", files.read(first)), "it is shard 1 of 3")
    files.refused(first, "shard 'split-00003-of-00003.gguf': cannot open")
    copy(2, 3)
    files.refused(first, "its header says that it is shard 2 of 3")
    local third, split = files.scratch(SPLIT:format(3)), { ["split.no"] = 2, ["split.count"] = 3 }
    writer.write(third, split, {})
    files.refused(first, "its shards have 2 tensors, not 3")
    writer.write(third, split, { tensor("t0", "F32", { 1 }) })
    files.refused(first, "two tensors are named 't0'")
  end)
end)

describe("tycho.load with names", function()
  local INDEX = files.fixture("model.safetensors.index.json")

  it("gives a table of just those, in any format", function()
    local arrays = tycho.load(INDEX, { names = { "ids", "b.weight" } })
    assert.same(tycho.load(INDEX).ids:table(), arrays.ids:table())
    assert.same({ files.sample("bfloat16") }, { arrays["b.weight"]:table(), arrays["a.weight"] })
    arrays = tycho.load(files.fixture("stored.npz"), { names = { "int16" } })
    assert.same({ "int16", files.sample("int16") }, { next(arrays), arrays.int16:table() })
  end)

  it("refuses a wrong list", function()
    files.fails("io", "no array named 'x'", tycho.load, INDEX, { names = { "ids", "x" } })
    files.fails("argument", "the names have 'ids' twice", tycho.load, INDEX, { names = { "ids", "ids" } })
    files.fails("argument", "names must be a list of strings", tycho.load, INDEX, { names = "ids" })
    files.fails("argument", "each of the names must be a string", tycho.load, INDEX, { names = { 1 } })
    files.fails("argument", "either a name or names", tycho.load, INDEX, { names = {}, name = "ids" })
    files.fails("argument", "metadata comes only", tycho.load, INDEX, { names = { "ids" }, metadata = true })
    files.fails("unsupported", "only a safetensors file", tycho.load, TYPES, { name = "Q4_0", rows = { 0, 1 } })
  end)
end)

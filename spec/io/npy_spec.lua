-- Loading and saving .npy, against files that NumPy wrote.
local files = require("spec.io.files")
local tycho = require("tycho")

local CUBE = {
  { { 0, 1, 2, 3 }, { 4, 5, 6, 7 }, { 8, 9, 10, 11 } },
  { { 12, 13, 14, 15 }, { 16, 17, 18, 19 }, { 20, 21, 22, 23 } },
}

local function load(name, options)
  return tycho.load(files.fixture(name .. ".npy"), options)
end

local function with_shape(shape)
  return files.npy(("{'descr': '|u1', 'fortran_order': False, 'shape': %s, }\n"):format(shape), "\1\2")
end

describe(".npy", function()
  after_each(files.clean_up)

  it("loads every dtype", function()
    for _, dtype in ipairs(files.NUMPY_DTYPES) do
      local x = load(dtype)
      assert.equal(dtype, x.dtype)
      assert.same(files.sample(dtype), x:table())
    end
  end)

  for _, name in ipairs({
    "version2", "version3", "fortran", "big_endian_float64", "big_endian_int32", "big_endian_fortran",
  }) do
    it("loads " .. name .. " as a row-major owner, with and without a cast", function()
      for _, x in ipairs({ load(name), (load(name, { dtype = "int16" })) }) do
        assert.same(CUBE, x:table())
        assert.same({ 12, 4, 1 }, x.strides)
        assert.is_true(x.allocated_nbytes >= x.nbytes)
      end
    end)
  end

  it("loads 0-D and empty arrays", function()
    assert.same({}, load("scalar").shape)
    assert.equal(42, load("scalar"):item())
    assert.same({ 0, 3 }, load("empty").shape)
  end)

  it("casts integers to a float dtype, and returns no metadata", function()
    assert.equal("float16", load("int64", { dtype = "float16" }).dtype)
    assert.same(files.sample("int64"), load("int64", { dtype = "float16" }):table())
    assert.equal(1, select("#", load("int64")))
  end)

  it("reads headers as Python 2 and other writers spell them", function()
    assert.same({ 1, 2 }, tycho.load(with_shape("(2L,)")):table())
    assert.same({ { 1, 2 } }, tycho.load(with_shape("( 1 , 2 , )")):table())
    assert.same({ 1, 2 }, tycho.load(files.npy('{"shape":(2,),"fortran_order":True,"descr":">u1"}', "\1\2")):table())
  end)

  it("ignores what follows the data, as NumPy does", function()
    assert.same({ 1 }, tycho.load(with_shape("(1,)")):table())
  end)

  it("refuses the dtypes that Tycho lacks, by name", function()
    for name, cause in pairs({
      object = "object array, a pickle",
      structured = "structured dtype",
      complex = "'<c8': Tycho has no complex",
      string = "'<U2': Tycho has no string",
      datetime = "no datetime",
      bfloat16 = "save those as .safetensors",
      rank9 = "more than 8 dimensions",
    }) do
      files.refused(files.fixture(name .. ".npy"), cause)
    end
  end)

  it("refuses a bad header", function()
    files.refused(with_shape("(-1,)"), "a dimension of 0 or more")
    files.refused(with_shape("(1.5,)"), "expected ',' or ')'")
    files.refused(with_shape("(99999999999999999999,)"), "too large")
    files.refused(with_shape("(4294967296, 4294967296)"), "too large")
    files.refused(with_shape("(1000000, 1000000)"), "needs 1000000000000 bytes, and 2 are there")
    files.refused(with_shape("(2,), 'shape': (2,)"), "'shape' twice")
    files.refused(with_shape("(2,), 'colour': 1"), "unknown key 'colour'")
    files.refused(files.npy("{'descr': '|u1', 'shape': ()}", "\1"), "lacks the key 'fortran_order'")
    files.refused(files.npy("{'descr': '|u1"), "malformed")
    files.refused(files.write("x.npy", "\147NUMPY\4\0\0\0\0\0"), "got 4.0")
    files.refused(files.write("x.npy", "\147NUMPY\2\0\255\255\255\255"), "the limit is 1048576")
  end)

  it("refuses a header whose length reaches into zeros of the data, as NumPy does", function()
    files.refused(files.npy("{'descr': '|u1', 'fortran_order': False, 'shape': (2,)}\n\0", "\1\2"), "a zero byte")
  end)

  it("takes a header of the largest size", function()
    local header = "{'descr': '|u1', 'fortran_order': False, 'shape': ()}"
    local function padded(size)
      local padding = (" "):rep(size - #header)
      return files.write("x.npy", "\147NUMPY\2\0", files.little_endian(size, 4), header, padding, "\7")
    end
    assert.equal(7, tycho.load(padded(2 ^ 20)):item())
    files.refused(padded(2 ^ 20 + 1), "claims 1048577 bytes, and the limit is 1048576")
  end)

  it("refuses a file that is cut anywhere", function()
    local bytes = files.read(files.fixture("version2.npy"))
    for _, length in ipairs({ 6, 7, 8, 11, 12, 60, 127, 128, #bytes - 1 }) do
      files.refused(files.write("cut.npy", bytes:sub(1, length)), "truncated")
    end
  end)

  it("saves the bytes that NumPy does", function()
    local expected = {
      scalar = tycho.full({}, 42),
      vector = tycho.arange(3, "float32"),
      empty = tycho.zeros({ 0, 3 }),
      long_header = tycho.zeros({ 0, 10, 10, 100, 100, 100, 1000, 1000 }, "uint8"),
    }
    for _, dtype in ipairs(files.NUMPY_DTYPES) do
      expected[dtype] = tycho.array(files.sample(dtype), dtype)
    end
    for name, x in pairs(expected) do
      tycho.save(files.scratch("x.npy"), x)
      assert.equal(files.read(files.fixture(name .. ".npy")), files.read(files.scratch("x.npy")), name)
    end
  end)

  it("points to safetensors for the dtypes that NumPy lacks", function()
    for _, dtype in ipairs({ "bfloat16", "float8_e4m3", "float8_e5m2" }) do
      files.fails("unsupported", ".safetensors", tycho.save, files.scratch("x.npy"), tycho.zeros(2, dtype))
    end
    assert.same({}, files.list(files.scratch("")))
  end)
end)

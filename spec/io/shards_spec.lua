-- Loading a sharded checkpoint through its index.
local files = require("spec.io.files")
local lfs = require("lfs")
local tycho = require("tycho")

local INDEX = "model.safetensors.index.json"
local FIRST, SECOND = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"

local function copy(name, target)
  return files.write(target or name, files.read(files.fixture(name)))
end

local function index_of(tensor, shard)
  return files.write(INDEX, ('{"weight_map": {"%s": "%s"}}'):format(tensor, shard))
end

local function assert_whole(path)
  local arrays, metadata = tycho.load(path, { metadata = true })
  local values = {}
  for name, x in pairs(arrays) do
    values[name] = x:table()
  end
  local floats = files.sample("float32")
  assert.same({ ["a.weight"] = floats, ["b.weight"] = floats, ids = files.sample("int64") }, values)
  assert.same({ format = "pt" }, metadata)
end

describe("a shard index", function()
  after_each(files.clean_up)

  it("gives the tensors and the metadata of all its shards", function()
    assert_whole(files.fixture(INDEX))
    local arrays = tycho.load(files.fixture(INDEX), { dtype = "float16" })
    assert.same({ "float16", "int64" }, { arrays["b.weight"].dtype, arrays.ids.dtype })
  end)

  it("may have a byte-order mark and CRLF", function()
    copy(FIRST)
    copy(SECOND)
    assert_whole(files.write(INDEX, "\239\187\191", (files.read(files.fixture(INDEX)):gsub("\n", "\r\n"))))
  end)

  it("works where every file is a link, as in the Hugging Face cache", function()
    assert(lfs.mkdir(files.scratch("blobs")) and lfs.mkdir(files.scratch("snapshot")))
    for hash, name in ipairs({ INDEX, FIRST, SECOND }) do
      copy(name, "blobs/" .. hash)
      assert(lfs.link("../blobs/" .. hash, files.scratch("snapshot/" .. name), true))
    end
    assert_whole(files.scratch("snapshot/" .. INDEX))
  end)

  it("decides which tensors load, and its metadata comes first", function()
    copy(FIRST, "a..b")
    local path = files.write(INDEX, '{"metadata": {"format": "np"}, "weight_map": {"ids": "./a..b"}}')
    local arrays, metadata = tycho.load(path, { metadata = true })
    assert.same(files.sample("int64"), arrays.ids:table())
    assert.is_nil(arrays["a.weight"])
    assert.same({ format = "np" }, metadata)
  end)

  it("names a missing or bad shard, and a missing tensor", function()
    copy(FIRST)
    local shard = "shard '" .. SECOND .. "': "
    files.refused(copy(INDEX), shard .. "cannot open the file")
    files.write(SECOND, "version https://git-lfs.github.com/spec/v1\n")
    files.refused(copy(INDEX), shard .. "it is a Git LFS pointer")
    files.write(SECOND, files.read(files.fixture(SECOND)):sub(1, -2))
    files.refused(copy(INDEX), shard .. "the file is truncated")
    files.refused(index_of("b.weight", FIRST), "the shard '" .. FIRST .. "' lacks the tensor 'b.weight'")
    files.refused(index_of("__metadata__", FIRST), "lacks the tensor")
    files.refused(index_of("ids", INDEX), "not a safetensors file")
  end)

  it("may not name a shard outside its folder", function()
    local inside = copy(FIRST)
    for _, shard in ipairs({ inside, ".." .. inside:match("/[^/]+/[^/]+$"), "a/../../b", ".." }) do
      files.refused(index_of("ids", shard), "outside the index's folder")
    end
  end)

  it("may not give one shard two names", function()
    assert(lfs.link(copy(FIRST), files.scratch("z"), true))
    for _, other in ipairs({ "./" .. FIRST, "z" }) do
      local index = ('{"weight_map": {"ids": "%s", "a.weight": "%s"}}'):format(FIRST, other)
      files.refused(files.write(INDEX, index), "it is the same file as the shard '")
    end
  end)

  it("must be an index", function()
    files.refused(files.write("config.json", '{"hidden_size": 8}'), "not a shard index")
    files.refused(files.write(INDEX, '{"weight_map": {"ids": 1}}'), "must be a file name")
    files.refused(files.write(INDEX, '{"weight_map": {"ids": "a", "ids": "b"}}'), "duplicate name")
    files.refused(files.write(INDEX, '{\n"weight_map": {,}}'), "not valid JSON, at line 2")
    files.refused(files.write(INDEX, "\255\254{\0}\0"), "UTF-16")
  end)
end)

-- What `tycho.load` does for every format: telling files apart, options, scopes and memory.
local files = require("spec.io.files")
local lfs = require("lfs")
local tycho = require("tycho")

local NPY, SAFETENSORS = files.fixture("float32.npy"), files.fixture("dtypes.safetensors")

describe("tycho.load", function()
  after_each(files.clean_up)

  it("goes by content, whatever the name", function()
    assert.same(files.sample("float32"), tycho.load(files.write("x.safetensors", files.read(NPY))):table())
    assert.same(files.sample("int8"), tycho.load(files.write("x.pkl", files.read(SAFETENSORS))).int8:table())
  end)

  it("refuses pickles with advice", function()
    files.refused(files.fixture("pickle.bin"), "it is a pickle")
    files.refused(files.fixture("checkpoint.pt"), "safetensors.torch.save_file")
    files.refused(files.write("old.pkl", "(dp0\n."), "it is a pickle")
    files.refused(files.write("x.safetensors", files.read(files.fixture("pickle.bin"))), "it is a pickle")
  end)

  it("says what a file is instead", function()
    for _, name in ipairs({ "x.npy", "x.safetensors", "x.safetensors.index.json" }) do
      files.refused(files.write(name, ""), "the file is empty")
      files.refused(files.write(name, "version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), "git lfs pull")
      files.refused(files.write(name, "\n<!DOCTYPE html><html>Not Found</html>"), "HTML")
    end
    files.refused(files.write("x.npy", "1,2,3\n"), "magic of a .npy file")
    files.refused(files.write("x.csv", "1,2,3\n"), "neither .npy, .npz, .safetensors, .gguf nor a shard index")
    files.refused(files.scratch("missing.npy"), "No such file")
    files.refused(files.scratch(""), "it is a directory")
  end)

  it("keeps the cause when the path and a name are very long", function()
    local folder = ""
    for _ = 1, 8 do
      folder = folder .. ("é"):rep(100) .. "/"
      assert(lfs.mkdir(files.scratch(folder)))
    end
    local bytes = files.read(files.safetensors("{" .. files.tensor(("n"):rep(5000), "C64", "0", 0, 0) .. "}"))
    local message = files.fails("io", "no dtype for 'C64'", tycho.load, files.write(folder .. "x.safetensors", bytes))
    assert.matches("é/x.safetensors: tensor 'nnn", message, 1, true)
  end)

  it("checks its arguments", function()
    files.fails("argument", "the path must be a string", tycho.load, 1)
    files.fails("argument", "the path is empty", tycho.load, "")
    files.fails("argument", "zero byte", tycho.load, NPY .. "\0")
    files.fails("argument", "unknown option 'type'", tycho.load, NPY, { type = "float32" })
    files.fails("argument", "float17", tycho.load, NPY, { dtype = "float17" })
  end)

  it("loads on the device or the stream that is asked for", function()
    assert.equal(tycho.device(), tycho.load(NPY).device)
    local stream = tycho.Stream({ device = "cpu" })
    for _, options in ipairs({ { device = "cpu" }, { stream = stream } }) do
      local x = tycho.load(SAFETENSORS, options).int16
      assert.equal(tycho.device("cpu"), x.device)
      assert.same(files.sample("int16"), x:table())
    end
  end)

  it("gives its arrays to the current scope", function()
    local single, arrays
    local kept = tycho.scope(function()
      single, arrays = tycho.load(NPY), tycho.load(SAFETENSORS)
      return arrays.int8
    end)
    assert.same({ 0, 0, 6 }, { single.nbytes, arrays.bool.nbytes, kept.nbytes })
  end)

  it("reports a lack of memory as such, and first collects", function()
    local header = "{" .. files.tensor("a", "U8", "1", 0, 1) .. "," .. files.tensor("b", "U8", "3000000", 1, 3000001)
    local path = files.safetensors(header .. "}", ("x"):rep(3000001))
    files.capped(false, 1e6, function()
      files.fails("memory", path .. ": tensor 'b': cannot allocate", tycho.load, path)
    end)
    files.capped(false, 4e6, function()
      for _ = 1, 3 do
        assert.equal(3000000, tycho.load(path).b.nbytes)
      end
    end)
    files.capped(true, 0, function()
      files.fails("memory", "pinned", tycho.load, path)
    end)
  end)
end)

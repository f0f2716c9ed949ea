local Mock = require("spec.hub.mock")
local shell = require("spec.support.shell")

local SHARD = "Q8_0/model-Q8_0-%05d-of-00002.gguf"

describe("a GGUF model on the hub", function()
  local mock

  before_each(function()
    mock = Mock.open()
    mock.files = { ["README.md"] = "", ["../outside-Q2.gguf"] = "" }
    local names = "model-Q4_K_M model-Q4_K_S model-BF16 model.f16 mmproj-F16 a-Q6_K b-Q6_K model-IQ4_XS"
    for name in names:gmatch("%S+") do
      mock.files[name .. ".gguf"] = name
    end
    mock.files[SHARD:format(1)], mock.files[SHARD:format(2)] = "first", "second"
  end)

  after_each(function()
    mock:close()
  end)

  local function gives(file, tag)
    assert.equal(mock:snapshot() .. "/" .. file, mock:resolve(('"org/model:%s"'):format(tag)))
    assert.equal(mock.files[file], shell.read(mock:snapshot() .. "/" .. file))
  end

  it("is the only file that is downloaded, and then needs no network", function()
    gives("model-Q4_K_M.gguf", "Q4_K_M")
    assert.equal(("./snapshots/%s/model-Q4_K_M.gguf"):format(mock.commit), mock:find("-type l"))
    gives("model-Q4_K_M.gguf", "q4_k_m")
    assert.same({}, mock.requests)
    mock.environment.HF_HUB_OFFLINE = "1"
    gives("model-Q4_K_M.gguf", "Q4_K_M")
    mock:refuses("io", "no GGUF model with the tag 'Q4_K_S', only model-Q4_K_M.gguf", '"org/model:Q4_K_S"')
  end)

  it("is chosen by a whole tag, or by its name", function()
    gives("model.f16.gguf", "F16")
    gives("b-Q6_K.gguf", "b-Q6_K.gguf")
    mock.files["model-BF16-00001-of-00002.gguf"] = "the same, split"
    gives("model-BF16.gguf", "BF16")
  end)

  it("comes with all its shards, also after a download that broke off", function()
    mock:answer_with("^GET /storage/.*00002%-of", 403)
    mock:refuses("io", "cannot get " .. SHARD:format(2), '"org/model:Q8_0"')
    mock.tamper = nil
    gives(SHARD:format(1), "Q8_0")
    assert.equal(1, #mock:requests_for("^GET /storage/"))
    assert.equal("second", shell.read(mock:snapshot() .. "/" .. SHARD:format(2)))
    os.remove(mock:snapshot() .. "/" .. SHARD:format(2))
    mock.environment.HF_HUB_OFFLINE = "1"
    mock:refuses("io", "it lacks " .. SHARD:format(2), '"org/model:Q8_0"')
  end)

  it("lists what there is for a tag that is missing, unknown or ambiguous", function()
    local all = SHARD:format(1) .. ", a-Q6_K.gguf, b-Q6_K.gguf, model-BF16.gguf, model-IQ4_XS.gguf, model-Q4_K_M.gguf, "
      .. "model-Q4_K_S.gguf, model.f16.gguf"
    mock:refuses("io", "choose one by its tag, as in 'org/model:Q4_K_M': " .. all, '"org/model"')
    mock:refuses("io", "no GGUF model with the tag 'Q4_K', only " .. all, '"org/model:Q4_K"')
    mock:refuses("io", "give one's name in its place: a-Q6_K.gguf, b-Q6_K.gguf", '"org/model:Q6_K"')
    mock.files["config.json"] = "{}"
    mock:refuses("io", "choose one by its tag", '"org/model"')
    assert.same({}, mock:requests_for("%.gguf"))
  end)

  it("retries the list of files, and refuses one that is none", function()
    mock:answer_with("/api/", 200)
    mock:refuses("io", "the list of files lacks a valid commit or files", '"org/model:Q4_K_M"')
    mock:answer_with("/api/", 401)
    mock:refuses("io", "gated, private or missing", '"org/model:Q4_K_M"')
    mock:answer_with("/api/", 503, nil, 2)
    gives("model-Q4_K_M.gguf", "Q4_K_M")
  end)

  it("is loaded by `models.load`, which does not download a type that it would refuse", function()
    mock.files["model-Q4_K_M.gguf"] = nil
    mock.files["model-MXFP4-Q4_K_M.gguf"] = shell.read("spec/models/fixtures/gguf/qwen3.gguf")
    local script = [[local models = require("tycho.models")
      print(models.load("org/model:Q4_K_M", { device = "cpu" }).config.model_type,
        pcall(models.load, "org/model:IQ4_XS"))]]
    local output = mock:run('"$(command -v luajit)" -e ' .. shell.quote(script))
    assert.matches("^qwen3\tfalse\t.*the type IQ4_XS is not implemented; get the model as Q4_K_M", output)
    assert.same({}, mock:requests_for("IQ4"))
  end)
end)

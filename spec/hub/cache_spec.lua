local Mock = require("spec.hub.mock")
local shell = require("spec.support.shell")

local NEWER = ("d1"):rep(20)

describe("the hub's cache", function()
  local mock

  before_each(function()
    mock = Mock.open()
  end)

  after_each(function()
    mock:close()
  end)

  -- As another program leaves it, with no word on the files that it did not ask for.
  local function fill_with(...)
    for _, name in ipairs({ ... }) do
      Mock.write(mock:snapshot() .. "/" .. name, mock.files[name])
    end
    Mock.write(mock.entry .. "/refs/main", mock.commit)
  end

  local function use_shards(first)
    mock.files["model.safetensors"] = nil
    mock.files["model.safetensors.index.json"] =
      ('{"weight_map": {"a": %s, "b": "in here/é {1,2}?.safetensors", "c": %s}}'):format(first, first)
    mock.files["one.safetensors"], mock.files["in here/é {1,2}?.safetensors"] = "first", "second"
  end

  it("gets the layout of huggingface_hub", function()
    mock:delivers()
    local expected = { "refs/main " }
    for name in ("adapter_config added_tokens generation_config special_tokens_map tokenizer_config"):gmatch("%S+") do
      expected[#expected + 1] = (".no_exist/COMMIT/%s.json "):format(name)
    end
    for name in ("chat_template.jinja chat_template.json additional_chat_templates/tool_use.jinja"):gmatch("%S+") do
      expected[#expected + 1] = (".no_exist/COMMIT/%s "):format(name)
    end
    for name, content in pairs(mock.files) do
      expected[#expected + 1] = ("blobs/%s "):format(Mock.etag(content, name))
      expected[#expected + 1] = ("snapshots/COMMIT/%s ../../blobs/%s"):format(name, Mock.etag(content, name))
    end
    table.sort(expected)
    local listing = shell.output("find " .. shell.quote(mock.entry) .. " ! -type d -printf '%P %l\\n' | LC_ALL=C sort")
    assert.equal(table.concat(expected, "\n"), (listing:gsub(mock.commit, "COMMIT")))
    assert.equal(mock.commit, shell.read(mock.entry .. "/refs/main"))
  end)

  it("gets an adapter's weights along with its settings", function()
    mock.files["adapter_config.json"], mock.files["adapter_model.safetensors"] = "{}", "low rank"
    mock:delivers()
    assert.equal("low rank", shell.read(mock:snapshot() .. "/adapter_model.safetensors"))
  end)

  it("answers later calls alone, by branch or by commit", function()
    mock:delivers()
    for _, revision in ipairs({ "main", mock.commit }) do
      mock:delivers(('"org/model", { revision = %q }'):format(revision))
      assert.same({}, mock.requests)
      assert.equal("", mock.stderr)
    end
  end)

  it("is where the variables say, the most specific first", function()
    mock.environment.BASE, mock.environment.BASE_NAME = mock.folder, "a b"
    mock.environment.TILDE = "~/t"
    for _, case in ipairs({
      { "XDG_CACHE_HOME", mock.folder .. "/xdg", mock.folder .. "/xdg/huggingface/hub" },
      { "HF_HOME", "~/hf", mock.home .. "/hf/hub" },
      { "HF_HUB_CACHE", "", mock.home .. "/hf/hub" },
      { "HF_HOME", "$TILDE/deep", mock.home .. "/t/deep/hub" },
      { "HF_HOME", "$BASE/${BASE_NAME}_2/$UNSET", mock.folder .. "/a b_2/$UNSET/hub" },
      { "HUGGINGFACE_HUB_CACHE", "~/$BASE_NAME", mock.home .. "/a b" },
      { "HF_HUB_CACHE", mock.folder .. "/own", mock.folder .. "/own" },
    }) do
      mock.environment[case[1]], mock.entry = case[2], case[3] .. "/models--org--model"
      mock:delivers()
    end
  end)

  it("keeps revisions apart, and shares their equal files", function()
    mock:delivers()
    mock.commit, mock.files["config.json"] = NEWER, "{}"
    mock:delivers('"org/model", { revision = "refs/pr/1" }')
    assert.equal(1, #mock:requests_for("^GET"))
    assert.equal(NEWER, shell.read(mock.entry .. "/refs/refs/pr/1"))
    assert.equal(mock:snapshot(Mock.COMMIT), mock:resolve())
  end)

  it("links weights whose name has needless dots and slashes", function()
    mock.files["config.json"] = '{"transformers_weights": "./tuned//./a.safetensors"}'
    mock.files["tuned/a.safetensors"] = "tuned"
    assert.equal("tuned", shell.read(mock:resolve() .. "/tuned/a.safetensors"))
  end)

  it("gets an index and each of its shards once", function()
    use_shards('"one.safetensors"')
    mock:delivers()
    assert.equal(2, #mock:requests_for("^GET /storage"))
  end)

  it("gets again a shard whose blob has been deleted", function()
    use_shards('"one.safetensors"')
    mock:delivers()
    assert(os.remove(mock.entry .. "/blobs/" .. Mock.etag("second")))
    mock:delivers()
    assert.equal(1, #mock:requests_for("^GET /storage"))
  end)

  it("refuses an index that leads out of the snapshot, or nowhere", function()
    for _, shard in ipairs({ '"../../../x"', '"/x"', '"a//b"', "7" }) do
      use_shards(shard)
      mock:refuses("io", "is not a file of the repository")
      assert.same({}, mock:requests_for("/storage"))
      shell.remove_folder(mock.entry)
    end
    mock.files["model.safetensors.index.json"] = "{}"
    mock:refuses("io", "model.safetensors.index.json: it has no weight_map")
  end)

  it("ignores a ref that is no commit", function()
    fill_with("config.json", "model.safetensors")
    Mock.write(mock.entry .. "/refs/main", "../snapshots/" .. mock.commit)
    mock:delivers()
  end)

  it("reads a ref with a byte order mark and CRLF", function()
    fill_with("config.json", "model.safetensors")
    Mock.write(mock.entry .. "/refs/main", "\239\187\191" .. mock.commit .. "\r\n")
    mock.environment.HF_HUB_OFFLINE = "1"
    assert.equal(mock:snapshot(), mock:resolve())
  end)

  it("completes another program's snapshot", function()
    fill_with("config.json", "model.safetensors")
    mock:delivers()
    assert.equal(1, #mock:requests_for("^GET"))
  end)

  it("gives a snapshot without an optional file while the hub is down, and gets that later", function()
    fill_with("config.json", "model.safetensors")
    function mock.tamper()
      return false
    end
    assert.equal(mock:snapshot(), mock:resolve())
    assert.matches("^Going on without an optional file: org/model: cannot get tokenizer.json", mock.stderr)
    mock.tamper = nil
    mock:delivers()
  end)

  it("is all there is under HF_HUB_OFFLINE", function()
    mock.environment.HF_HUB_OFFLINE = "true"
    mock:refuses("io", "HF_HUB_OFFLINE is set")
    assert.same({}, mock.requests)
    fill_with("config.json")
    mock:refuses("io", "lacks its model.safetensors at 'main'")
    fill_with("model.safetensors")
    assert.equal(mock:snapshot(), mock:resolve())
    assert.same({}, mock.requests)
    mock.environment.HF_HUB_OFFLINE = "0"
    mock:delivers()
  end)

  it("is all there is under TRANSFORMERS_OFFLINE, unless HF_HUB_OFFLINE says otherwise", function()
    mock.environment.TRANSFORMERS_OFFLINE = "1"
    mock:refuses("io", "TRANSFORMERS_OFFLINE is set")
    mock.environment.HF_HUB_OFFLINE = "0"
    mock:delivers()
  end)

  it("notes a file as absent only if the hub says so of that commit", function()
    for _, headers in ipairs({
      {},
      { ["X-Repo-Commit"] = mock.commit },
      { ["X-Error-Code"] = "EntryNotFound" },
      { ["X-Error-Code"] = "EntryNotFound", ["X-Repo-Commit"] = NEWER },
      { ["X-Error-Code"] = "RepoNotFound", ["X-Repo-Commit"] = mock.commit },
    }) do
      fill_with("config.json", "model.safetensors")
      mock:answer_with("", 404, headers)
      assert.equal(mock:snapshot(), mock:resolve())
      assert.matches("^Going on without ", mock.stderr)
      assert.equal("", mock:find("-path '*no_exist*'"))
    end
    mock.tamper = nil
    mock:delivers()
  end)

  it("is filled from a mirror that does not say what it lacks", function()
    use_shards('"one.safetensors"')
    function mock.tamper(_, response)
      return response.status == 404 and { status = 404 } or nil
    end
    mock:delivers()
    assert.matches("Going on without tokenizer_config.json, ", mock.stderr)
    mock:delivers()
    assert.same({ "", "" }, { mock.stderr, mock:find("-path '*no_exist*'") })
  end)

  it("loses a false note of absence at the next download", function()
    for name in pairs(mock.files) do
      Mock.write(("%s/.no_exist/%s/%s"):format(mock.entry, mock.commit, name), "")
    end
    mock:delivers()
    for name in pairs(mock.files) do
      assert.equal("", mock:find("-path '*no_exist*' -name " .. name))
    end
  end)

  it("names a folder that cannot be made", function()
    mock.environment.HF_HUB_CACHE = mock.folder .. "/stdout/cache"
    mock:refuses("io", "/stdout/cache: cannot make this folder: Not a directory")
  end)

  it("lets several processes share one download", function()
    function mock.tamper(request)
      mock.server.sleep(request.method == "GET" and 100 or 0)
    end
    assert.equal(mock:snapshot():rep(3), mock:resolve(nil, 3))
    assert.equal(1, #mock:requests_for("^GET /storage"))
    mock:delivers()
  end)
end)

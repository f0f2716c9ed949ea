local Mock = require("spec.hub.mock")
local shell = require("spec.support.shell")

describe("a download", function()
  local mock

  before_each(function()
    mock = Mock.open()
  end)

  after_each(function()
    mock:close()
  end)

  it("shows a bar on stderr", function()
    mock:delivers()
    assert.matches("Downloading model.safetensors of org/model.*#### 100[.,]0%%", mock.stderr)
  end)

  it("can be quiet", function()
    mock:delivers('"org/model", { quiet = true }')
    assert.equal("", mock.stderr)
  end)

  it("shows no bar under HF_HUB_DISABLE_PROGRESS_BARS", function()
    mock.environment.HF_HUB_DISABLE_PROGRESS_BARS = "1"
    mock:delivers()
    assert.not_matches("%%", mock.stderr)
  end)

  it("lets a check of the small files prevent that of the weights", function()
    local check = 'function(folder) error(io.open(folder .. "/config.json"):read("*a"), 0) end'
    assert.equal(mock.files["config.json"], mock:resolve(('"org/model", { before_weights = %s }'):format(check)))
    assert.same({}, mock:requests_for("safetensors"))
    mock:delivers('"org/model", { before_weights = function() end }')
  end)

  it("by models.load stops short of the weights of an unknown architecture", function()
    mock:refuses("unsupported", "the architecture 'tiny'", 'require("tycho.models").load("org/model")')
    assert.same({}, mock:requests_for("safetensors"))
  end)

  it("follows a model that has been renamed", function()
    function mock.tamper(request)
      local rest = request.path:match("^/old(/.*)")
      return rest and { status = 307, headers = { Location = "/org/model" .. rest } }
    end
    mock.entry = mock.entry:gsub("org%-%-model$", "old")
    mock:delivers('"old"')
  end)

  it("asks for the branch once, and then only for its commit", function()
    mock:delivers()
    assert.same({ mock.requests[1] }, mock:requests_for("/main/"))
  end)

  it("takes no file of another commit", function()
    mock:change("resolve/.*safetensors", function(response)
      response.headers["X-Repo-Commit"] = ("d1"):rep(20)
    end)
    mock:refuses("io", "the hub offers model.safetensors of commit d1d1")
  end)

  it("makes no path of a commit or an ETag that could leave the cache", function()
    for _, header in ipairs({ "X-Repo-Commit", "ETag" }) do
      mock:change("config", function(response)
        response.headers[header] = "../../../outside"
      end)
      mock:refuses("io", "the answer for config.json lacks a valid commit, ETag or size")
      assert.equal("", shell.output("find " .. shell.quote(mock.folder) .. " -name 'outside*'"))
    end
  end)

  it("asks the storage for no headers, even if it is on the hub's host or the hub gives no size", function()
    for _, change in ipairs({
      function(headers)
        headers.Location = headers.Location:gsub("^http://[^/]*", "")
      end,
      function(headers)
        headers["X-Linked-Size"] = nil
      end,
    }) do
      mock:change("resolve/.*safetensors", function(response)
        change(response.headers)
      end)
      mock:delivers()
      assert.same({}, mock:requests_for("^HEAD /storage"))
      shell.remove_folder(mock.entry)
    end
  end)

  it("takes a small file's size from where the hub redirects to, as for its own cache", function()
    function mock.tamper(request, response)
      local path = request.path:match("^/api/resolve%-cache(/.*)")
      if path then
        return mock:answer({ method = request.method, path = path })
      elseif response.status == 200 and request.path:find("json$") then
        local headers = { ["X-Repo-Commit"] = mock.commit, ["X-Linked-Etag"] = response.headers.ETag }
        headers.Location = "/api/resolve-cache" .. request.path
        return { status = 307, headers = headers, body = "Temporary Redirect" }
      end
    end
    mock:delivers()
    assert.matches("config.json of org/model (22 bytes)", mock.stderr, 1, true)
  end)

  it("gets the weights that config.json names, and an empty file", function()
    mock.files["model.safetensors"], mock.files["added_tokens.json"] = nil, ""
    mock.files["config.json"] = '{"transformers_weights": "ema.safetensors"}'
    mock:refuses("io", "the hub has no ema.safetensors")
    mock.files["ema.safetensors"] = "averaged"
    mock:delivers()
    assert.matches("added_tokens", mock:find("-type l"))
  end)

  it("follows no redirect to a file, nor one without end", function()
    mock:answer_with("^GET /storage", 302, { Location = "file://" .. mock.folder .. "/stdout" })
    mock:refuses("io", "it redirects to a URL that is not HTTPS")
    mock:answer_with("config", 302, { Location = "/config" })
    mock:refuses("io", "it redirects without end")
  end)

  describe("with a token", function()
    local function check_sent(token)
      mock:delivers()
      for _, request in ipairs(mock.requests) do
        assert.equal(token and request.host:find("^127") and "Bearer " .. token or nil, request.authorization)
      end
      assert.equal(1, #mock:requests_for("/storage"))
      shell.remove_folder(mock.entry)
    end

    before_each(function()
      Mock.write(mock.home .. "/.cache/huggingface/token", "hf_file\r\n")
    end)

    it("sends that of the file to the hub and not to its storage, whatever .curlrc says", function()
      Mock.write(mock.home .. "/.curlrc", "location-trusted\n")
      check_sent("hf_file")
    end)

    it("takes a file with a byte order mark, and names one in UTF-16", function()
      Mock.write(mock.home .. "/.cache/huggingface/token", "\255\254h\0f\0\r\0\n\0")
      mock:refuses("io", "/huggingface/token: the token is not plain ASCII; is it in UTF-16?")
      Mock.write(mock.home .. "/.cache/huggingface/token", "\239\187\191hf_file\r\n")
      check_sent("hf_file")
    end)

    it("prefers HF_TOKEN, and then HUGGING_FACE_HUB_TOKEN", function()
      mock.environment.HUGGING_FACE_HUB_TOKEN, mock.environment.HF_TOKEN = "hf_older", ""
      check_sent("hf_older")
      mock.environment.HF_TOKEN = 'hf_"secret\\'
      check_sent('hf_"secret\\')
    end)

    it("reads the file that HF_TOKEN_PATH names", function()
      Mock.write(mock.folder .. "/mine", "hf_mine")
      mock.environment.HF_TOKEN_PATH, mock.environment.KEYS = "$KEYS/mine", mock.folder
      check_sent("hf_mine")
    end)

    it("sends none under HF_HUB_DISABLE_IMPLICIT_TOKEN", function()
      mock.environment.HF_HUB_DISABLE_IMPLICIT_TOKEN, mock.environment.HF_TOKEN = "1", "hf_secret"
      check_sent(nil)
      mock:answer_with("", 401)
      mock:refuses("io", "HF_HUB_DISABLE_IMPLICIT_TOKEN keeps your token back")
    end)

    it("sends none to a host that a mirror passes the request on to, whatever its URL starts with", function()
      for _, user in ipairs({ "", ("127.0.0.1:%d@"):format(mock.server.port) }) do
        function mock.tamper(request)
          local elsewhere = ("http://%slocalhost:%d%s"):format(user, mock.server.port, request.path)
          return request.host:find("^127") and { status = 308, headers = { Location = elsewhere } } or nil
        end
        mock:delivers()
        for _, request in ipairs(mock.requests) do
          assert.equal(request.host:find("^127") ~= nil, request.authorization == "Bearer hf_file")
        end
        shell.remove_folder(mock.entry)
      end
    end)
  end)

  describe("explains", function()
    it("that its C module is missing, which a cached model does not need", function()
      local without = 'require("tycho") package.cpath = ""'
      mock.preamble = without
      mock:refuses("unsupported", "downloading needs tycho/hub/native.so, libcurl and libcrypto")
      mock.preamble = ""
      mock:delivers()
      mock.preamble = without
      mock:delivers()
      assert.equal("", mock.stderr)
    end)

    it("an endpoint that is no URL", function()
      mock.environment.HF_ENDPOINT = "127.0.0.1:" .. mock.server.port
      mock:refuses("io", "HF_ENDPOINT is no http:// or https:// URL")
    end)

    it("that the hub does not answer", function()
      mock:change("", function()
        return false
      end)
      mock:refuses("io", "org/model: cannot get config.json from the hub: Empty reply from server")
    end)

    it("a gated model, with the hub's words as plain text", function()
      mock:answer_with("", 401, { ["X-Error-Message"] = "Access is 100%s restricted\27[2J" })
      mock:refuses("io", "ask for access and set HF_TOKEN (HTTP 401: Access is 100%s restricted?[2J)")
      mock:answer_with("", 403)
      mock.environment.HF_TOKEN = "hf_secret"
      assert.not_matches("secret", mock:refuses("io", "that your token has been granted access (HTTP 403)"))
    end)

    it("a missing model, revision or file", function()
      mock:refuses("io", "org/other: there is no such folder, and the hub has no such model", '"org/other"')
      mock:refuses("io", "or revision (HTTP 404: Invalid rev id)", '"org/model", { revision = "v9" }')
      mock.files["model.safetensors"] = nil
      mock:refuses("io", "org/model: the hub has no model.safetensors for it at 'main'")
      mock.files["config.json"] = nil
      mock:refuses("io", "the hub has no config.json for it at 'main'")
    end)

    it("a repository with only pickles", function()
      mock.files["model.safetensors"], mock.files["pytorch_model.bin"] = nil, "pickle"
      mock:refuses("unsupported", "org/model: it has only pickled weights")
      assert.same({}, mock:requests_for("^GET .*%.bin"))
    end)

    it("a failure, and does not remember it as a file's absence", function()
      mock:answer_with("tokenizer", 500)
      mock:refuses("io", "cannot get tokenizer.json from the hub: HTTP 500")
      mock:answer_with("/storage", 404)
      mock:refuses("io", "cannot get model.safetensors from the hub: HTTP 404")
      mock.tamper = nil
      mock:delivers()
    end)
  end)
end)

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

  -- Lets `change(response)` edit the answers to the requests whose "METHOD path" matches.
  local function tamper(pattern, change)
    function mock.tamper(request, response)
      if (request.method .. " " .. request.path):find(pattern) then
        return change(response)
      end
    end
  end

  local function answer_with(pattern, status, headers)
    tamper(pattern, function()
      return { status = status, headers = headers, body = "an error page" }
    end)
  end

  it("shows a bar on stderr", function()
    mock:delivers()
    assert.matches("Downloading model.safetensors of org/model.*#### 100[.,]0%%", mock.stderr)
  end)

  it("can be quiet", function()
    mock:delivers('"org/model", { quiet = true }')
    assert.equal("", mock.stderr)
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
    tamper("resolve/.*safetensors", function(response)
      response.headers["X-Repo-Commit"] = ("d1"):rep(20)
    end)
    mock:refuses("io", "the hub offers model.safetensors of commit d1d1")
  end)

  it("makes no path of a commit or an ETag that could leave the cache", function()
    for _, header in ipairs({ "X-Repo-Commit", "ETag" }) do
      tamper("config", function(response)
        response.headers[header] = "../../../outside"
      end)
      mock:refuses("io", "the answer for config.json lacks a valid commit, ETag or size")
      assert.equal("", shell.output("find " .. shell.quote(mock.folder) .. " -name 'outside*'"))
    end
  end)

  describe("that breaks off", function()
    local function break_off(length)
      tamper("^GET /storage", function(response)
        response.body, response.length = response.body:sub(1, 4003), length
      end)
      mock:refuses("io", "got 4003 bytes of model.safetensors, which has 10000")
      assert.equal("", shell.read(mock:snapshot() .. "/model.safetensors"))
      mock.tamper = nil
    end

    it("goes on where it stopped", function()
      break_off(10000)
      mock:delivers()
      assert.equal("bytes=4003-", mock:requests_for("^GET /storage")[1].range)
    end)

    it("is noticed even if the server calls it whole", function()
      break_off(4003)
      mock:delivers()
    end)

    it("starts again if the server has no ranges", function()
      break_off(10000)
      tamper("^GET /storage", function()
        return { status = 200, body = mock.files["model.safetensors"] }
      end)
      mock:delivers()
    end)

    it("keeps no error page as a part of the file", function()
      break_off(10000)
      answer_with("^GET /storage", 503)
      mock:refuses("io", "cannot get model.safetensors from the hub: HTTP 503")
      mock.tamper = nil
      mock:delivers()
    end)

    it("leaves the branch at its old commit", function()
      Mock.write(mock.entry .. "/refs/main", ("d1"):rep(20))
      break_off(10000)
      assert.equal(("d1"):rep(20), shell.read(mock.entry .. "/refs/main"))
    end)
  end)

  it("starts again after one that was too long", function()
    tamper("^GET /storage", function(response)
      response.body = "?" .. response.body
    end)
    mock:refuses("io", "got 10001 bytes")
    mock.tamper = nil
    mock:delivers()
  end)

  describe("with a token", function()
    local function check_sent(token)
      mock:delivers()
      for _, request in ipairs(mock.requests) do
        assert.equal(not request.path:find("^/storage") and "Bearer " .. token or nil, request.authorization)
      end
      assert.equal(2, #mock:requests_for("/storage"))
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

    it("prefers HF_TOKEN, which no command line shows", function()
      local log, spy = mock.folder .. "/commands", mock.folder .. "/bin/curl"
      Mock.write(spy, ('#!/bin/sh\ncat /proc/$$/cmdline /proc/$PPID/cmdline >>%s\nexec %s "$@"\n'):format(
        shell.quote(log), shell.quote(shell.output("command -v curl"))))
      shell.output("chmod +x " .. shell.quote(spy))
      mock.environment.PATH, mock.environment.HF_TOKEN = mock.folder .. "/bin:" .. os.getenv("PATH"), 'hf_"secret\\'
      check_sent('hf_"secret\\')
      assert.matches("curl", shell.read(log))
      assert.not_matches("secret", shell.read(log))
    end)
  end)

  describe("explains", function()
    it("that curl is missing", function()
      mock.environment.PATH = mock.folder
      mock:refuses("unsupported", "downloading needs the program curl")
    end)

    it("that the hub does not answer", function()
      tamper("", function()
        return false
      end)
      mock:refuses("io", "org/model: cannot get config.json from the hub: Empty reply from server")
    end)

    it("a gated model, with the hub's words as plain text", function()
      answer_with("", 401, { ["X-Error-Message"] = "Access is 100%s restricted\27[2J" })
      mock:refuses("io", "ask for access and set HF_TOKEN (HTTP 401: Access is 100%s restricted?[2J)")
      answer_with("", 403)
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
      answer_with("tokenizer", 500)
      mock:refuses("io", "cannot get tokenizer.json from the hub: HTTP 500")
      answer_with("/storage", 404)
      mock:refuses("io", "cannot get model.safetensors from the hub: HTTP 404")
      mock.tamper = nil
      mock:delivers()
    end)
  end)
end)

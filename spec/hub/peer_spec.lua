-- One cache, shared with huggingface_hub, which is pointed at the same mock.
local Mock = require("spec.hub.mock")
local shell = require("spec.support.shell")

local quote = shell.quote

local FILES = "config.json model.safetensors tokenizer.json tokenizer_config.json special_tokens_map.json "
  .. "added_tokens.json generation_config.json adapter_config.json chat_template.jinja chat_template.json "
  .. "additional_chat_templates/tool_use.jinja"

local PYTHON = '"${TYCHO_TEST_PYTHON:-python3}"'

describe("beside huggingface_hub", function()
  if select(2, shell.run(PYTHON .. " -B -c 'import huggingface_hub'")) ~= 0 then
    return pending("needs huggingface_hub in TYCHO_TEST_PYTHON")
  end

  local mock

  before_each(function()
    mock = Mock.open()
    mock.environment.HF_HUB_DISABLE_TELEMETRY, mock.environment.HF_HUB_DISABLE_XET = "1", "1"
    mock.environment.HF_HOME, mock.entry = mock.folder .. "/hf", mock.folder .. "/hf/hub/models--org--model"
  end)

  after_each(function()
    mock:close()
  end)

  local function peer(arguments)
    local output = mock:run(PYTHON .. " -B spec/hub/peer.py " .. arguments)
    assert.not_matches("Traceback", mock.stderr)
    return output
  end

  it("Tycho writes the very files that it writes, and needs no request after its download", function()
    local LISTING = "-printf '%P %l %s %m\\n'"
    peer("download " .. FILES)
    local theirs = mock:find(LISTING)
    mock:delivers()
    assert.same({}, mock.requests)
    shell.remove_folder(mock.entry)
    mock:delivers()
    assert.equal(theirs, mock:find(LISTING))
  end)

  it("it still gets a file for which Tycho met a bare 404", function()
    mock:answer_with("tokenizer%.json", 404)
    mock:resolve()
    mock.tamper = nil
    assert.equal(mock.files["config.json"] .. "\nunknown\nabsent\n",
      peer("read config.json tokenizer.json generation_config.json"))
  end)

  it("Tycho waits for its lock", function()
    local lock = mock.entry:gsub("models%-%-", ".locks/%0") .. "/" .. Mock.etag(mock.files["model.safetensors"])
    Mock.write(lock .. ".lock", "")
    local command = [[luajit -e 'require("tycho.hub").resolve("org/model")']]
    assert.equal("", peer(("lock %s %s"):format(quote(lock .. ".lock"), quote(command))))
    assert.equal(mock.files["model.safetensors"], shell.read(mock:snapshot() .. "/model.safetensors"))
  end)
end)

-- tycho_lua_share_model, into a restricted state that has no `require`, `io`, `os` or `package`.
local host = require("tycho_host")
local models = require("tycho.models")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local LIBRARIES, FIXTURES = "base string table math", "spec/models/fixtures/"
local TEMPLATE = "{% for m in messages %}{{ m.content | upper }}{% endfor %}"

describe("a model that is shared with a restricted state", function()
  local folder
  shell.folder_for_each(function(path) folder = path end)

  local function load_chatty()
    shell.output(("cp -r %sllama %s/model"):format(FIXTURES, shell.quote(folder)))
    shell.write(folder .. "/model/chat_template.jinja", TEMPLATE)
    return models.load(folder .. "/model")
  end

  it("chats, schedules and scores as the original does", function()
    local model = load_chatty()
    local source = [[
      local options = { max_tokens = 6, temperature = 0 }
      local reply = model:chat({ { role = "user", content = "hello" } }, options)
      local scheduler = model:scheduler()
      local request = scheduler:submit("A flag:", { schema = { type = "boolean" } })
      scheduler:run()
      return table.concat({ reply, request.text, ("%.17g"):format(model:score("one", " two")), model.nbytes }, "|")
    ]]
    local expected = setfenv(assert(loadstring(source)), setmetatable({ model = model }, { __index = _G }))()
    assert.equal(expected, host.run(LIBRARIES, source, model))
  end)

  it("gives the script no new global, such as LPeg's", function()
    assert.equal("", host.run(LIBRARIES, [[
      local added = {}
      setmetatable(_G, { __newindex = function(_, name) added[#added + 1] = name end })
      model:chat({ { role = "user", content = "hello" } }, { max_tokens = 8, schema = { type = "boolean" } })
      return table.concat(added, " ") .. (rawget(_G, "lpeg") and "lpeg" or "")
    ]], load_chatty()))
  end)

  it("copies no weights, and leaves the original whole when its state closes", function()
    local model = models.load(FIXTURES .. "gpt2")
    tycho.device():synchronize()
    collectgarbage()
    local before = tycho.memory.stats().in_use
    local after = tonumber(host.run(LIBRARIES, "return tostring(tycho.memory.stats().in_use)", model))
    assert.is_true(after - before < model.nbytes / 10)
    assert.truthy(model:generate("Still here", { max_tokens = 1 }))
  end)

  it("reaches no file, also where the state has Lua's own ways to one", function()
    local model = load_chatty()
    tycho.save(folder .. "/activations.npz", { embeddings = tycho.zeros(1) })
    local output = host.run("all", ("local folder = %q"):format(folder) .. [[
      local lines = {}
      for _, attempt in ipairs({
        function() model:save(folder .. "/saved") end,
        function() model.source.is_shared = nil model:save(folder .. "/saved") end,
        function() model:compare(folder .. "/activations.npz", "a") end,
        function() model.weights["model.norm.weight"] = tycho.zeros(1) model:forward("a") end,
        function() require("tycho.tokenizer").load(folder .. "/model") end,
        function() require("tycho.models") end,
      }) do
        lines[#lines + 1] = select(2, pcall(attempt)):match("tycho: (%a+): ")
      end
      lines[#lines + 1] = tostring(pcall(model.source.tensors.read, nil, "model.norm.weight"))
      return table.concat(lines, " ")
    ]], model)
    assert.equal(("unsupported "):rep(6) .. "false", output)
    assert.equal("activations.npz\nmodel", shell.output("ls " .. shell.quote(folder)))
  end)

  it("must be an open model of one of Tycho's architectures", function()
    local function problem_of(value)
      return (select(2, pcall(host.run, LIBRARIES, "return ''", value)))
    end
    local own = models.load(FIXTURES .. "llama", { architecture = function(checkpoint)
      return models.architectures.llama(checkpoint)
    end })
    assert.matches("Tycho's own architectures", problem_of(own))
    own:free()
    assert.matches("Model has been freed", problem_of(own))
    assert.matches("must be a Model", problem_of({}))
  end)
end)

describe("a state with empty search paths", function()
  it("has models, tokenizers and chat templates", function()
    assert.equal("HI", host.run("all", ([[
      package.path, package.cpath = "", ""
      local host = ...
      host.open()
      local model = require("tycho.models").load("%sllama")
      return select(2, model.tokenizer:apply_chat_template({ { content = "hi" } }, { template = %q }))
    ]]):format(FIXTURES, TEMPLATE)))
  end)
end)

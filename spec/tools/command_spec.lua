-- The `tycho` command, as `cmake --install` lays it down.
local folders = require("spec.models.folders")
local json = require("dkjson")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local quote = shell.quote

local recorded = json.decode(shell.read("spec/models/recorded/generation.json"))
local GPT2, examples = folders.fixture("gpt2"), json.decode(shell.read("spec/models/recorded/examples.json"))

-- Search paths that reach the libraries on which the command depends, wherever they are installed, but not Tycho.
local ENVIRONMENT = ("env TYCHO_DEVICE=cpu LUA_PATH=%s LUA_CPATH=%s "):format(
  quote((package.searchpath("argparse", package.path):gsub("argparse(%.lua)$", "?%1"))),
  quote((package.searchpath("lpeg", package.cpath):gsub("lpeg(%.so)$", "?%1"))))

describe("the tycho command", function()
  local prefix, command, chatty

  lazy_setup(function()
    prefix = shell.new_folder()
    shell.output(('cmake --install "$TYCHO_BUILD_DIR" --prefix %s'):format(quote(prefix .. "/a b")))
    shell.output(("cd %s; ln -s 'a b/bin/tycho' tycho"):format(quote(prefix)))
    command, chatty = ENVIRONMENT .. quote(prefix .. "/tycho"), prefix .. "/chatty"
    shell.output(("cp -r %s %s"):format(folders.fixture("llama"), quote(chatty)))
    local config = { chat_template = recorded.template, bos_token = "<|begin_of_text|>" }
    shell.write(chatty .. "/tokenizer_config.json", json.encode(config))
  end)

  lazy_teardown(function()
    shell.remove_folder(prefix)
  end)

  after_each(folders.clean_up)

  local function run(arguments, input)
    shell.write(prefix .. "/input", input or "")
    local redirections = (" <%s 2>%s"):format(quote(prefix .. "/input"), quote(prefix .. "/errors"))
    local stdout, status = shell.run(command .. " " .. arguments .. redirections)
    return stdout, status, shell.read(prefix .. "/errors")
  end

  local function check_refused(expected_status, message, arguments, input)
    local stdout, status, stderr = run(arguments, input)
    assert.same({ "", expected_status }, { stdout, status })
    assert.matches(message, stderr, 1, true)
    assert.not_matches("%.lua:%d", stderr)
  end

  local function script(source)
    shell.write(prefix .. "/mon script.lua", source)
    return quote(prefix .. "/mon script.lua")
  end

  it("runs a script with its arguments, and passes on its status", function()
    local path = script('print(require("tycho").arange(4):sum():item(), #arg, arg[0]:match("mon.*"), ...)\n'
      .. "os.exit(7, true)")
    assert.same({ "6\t2\tmon script.lua\t--help\ta b\n", 7, "" }, { run(path .. " --help 'a b'") })
  end)

  it("shows a script's error with its own calls alone, and gives Ctrl-C the shell's status", function()
    local _, status, stderr = run(script('local function inner() require("tycho").zeros(-1) end\ninner()'))
    assert.equal(1, status)
    assert.matches("mon script.lua:1: tycho: argument: zeros.*'inner'.*script.lua:2: in main chunk\n$", stderr)
    local interrupted = script('require("ffi").cdef("int raise(int);") require("ffi").C.raise(2) print("went on")')
    assert.same({ "", 130, "\ninterrupted\n" }, { run(interrupted) })
    check_refused(1, "cannot open missing.lua", "missing.lua")
  end)

  it("prints the values of the Lua that it reads", function()
    local input = 'local x = tycho.arange(3)\nx:sum():item(), nil\nfor i = 1, 2 do\nprint(i)\nend\n'
      .. '{ x:table(), a = "b" }\n\ntype(models.load)\n'
    assert.same({ '3\tnil\n1\n2\n{ { 0, 1, 2 }, a = "b" }\nfunction\n', 0, "" }, { run("", input) })
    assert.same({ "1\n", 1, "stdin:1: mine\n" }, { run("", '1\nerror("mine")\n2\n') })
    check_refused(1, "the input ends within a statement", "", "if x then\n")
  end)

  it("goes on at a terminal after errors, and after Ctrl-C more than once", function()
    local interrupt = 'require("ffi").C.raise(2) print("went" .. " on")\n'
    shell.write(prefix .. "/input",
      'require("ffi").cdef("int raise(int);")\nerror("mine")\n' .. interrupt:rep(2) .. "6 * 7\nos.exit(0)\n")
    local output = shell.output(("script -qec %s /dev/null <%s"):format(quote(command), quote(prefix .. "/input")))
    assert.matches("stdin:1: mine.*interrupted.*interrupted.*42", output)
    assert.not_matches("went on", output)
  end)

  it("continues a prompt with a model that has no chat template", function()
    assert.same({ examples.greedy:match("^(.-)<|endoftext|>") .. "\n", 0, "" },
      { run(("generate %s -"):format(GPT2), examples.prompt .. "\r\n") })
    assert.same({ examples.greedy:sub(1, 1) .. "\n", 0, "tycho: the reply has reached --max-tokens\n" },
      { run(("generate %s %s --max-tokens 1"):format(GPT2, quote(examples.prompt))) })
    check_refused(1, "has no chat template; `tycho generate`", "chat " .. GPT2)
  end)

  it("answers through the chat template, and remembers a conversation until it is cleared", function()
    local model, messages = folders.load(chatty, { device = "cpu" }), recorded.chats[1].messages
    local first = model:chat(messages, { max_tokens = 9 })
    local longer = { messages[1], { role = "assistant", content = first }, { role = "user", content = "more" } }
    local second = model:chat(longer, { max_tokens = 9 })
    local arguments = quote(chatty) .. " --max-tokens 9 "
    assert.equal(first .. "\n", (run("generate " .. arguments .. "'the star'")))
    assert.equal(model:generate("the star", { max_tokens = 9 }) .. "\n",
      (run("generate --raw " .. arguments .. "'the star'")))
    local small = folders.load(chatty, { device = "cpu", quantize = "int4" }):generate("a", { max_tokens = 9 })
    assert.not_equal(model:generate("a", { max_tokens = 9 }), small)
    assert.equal(small .. "\n", (run("generate --raw --quantize int4 " .. arguments .. "a")))
    local stdout, status = run("chat " .. arguments, "the star\r\n\nmore\n/clear\nthe star")
    assert.same({ table.concat({ first, second, first, "" }, "\n"), 0 }, { stdout, status })
  end)

  it("keeps the control characters of a reply from a terminal, but not from a pipe", function()
    local folder, reply = prefix .. "/escaping", "\27]0;a\7\194\155b"
    shell.output(("cp -r %s %s"):format(GPT2, quote(folder)))
    local file = json.decode(shell.read(folder .. "/tokenizer.json"))
    local replace = { type = "Replace", pattern = { String = examples.greedy:sub(1, 1) }, content = reply }
    file.decoder = { type = "Sequence", decoders = { file.decoder, replace } }
    shell.write(folder .. "/tokenizer.json", json.encode(file))
    local arguments = ("generate %s %s --max-tokens 1"):format(quote(folder), quote(examples.prompt))
    assert.equal(reply .. "\n", (run(arguments)))
    local shown = shell.output(("script -qec %s /dev/null </dev/null"):format(quote(command .. " " .. arguments)))
    assert.matches("?]0;a??b", shown, 1, true)
  end)

  it("lists the arrays of a file or a checkpoint", function()
    tycho.save(prefix .. "/x.safetensors", { ["a\27b"] = tycho.zeros({ 20, 100 }), wide = tycho.array(1, "int8") })
    assert.same({ "a?b   float32     {20, 100}\nwide  int8        {}\n2 arrays, 2,001 elements\n", 0, "" },
      { run("inspect " .. quote(prefix .. "/x.safetensors")) })
    assert.matches("\ntransformer.wte.weight +float32 +{300, %d+}\n", (run("inspect " .. GPT2)))
    assert.matches("\nQ4_K +Q4_K +{2, 512}\n", (run("inspect spec/io/fixtures/types.gguf")))
    check_refused(1, "README.md", "inspect README.md")
  end)

  it("explains itself and the machine", function()
    assert.matches("tycho FILE.lua.*chat.*generate.*inspect.*info", (run("--help")))
    assert.matches("%-%-temperature", (run("chat --help")))
    assert.same({ run("chat --help") }, { run("help chat") })
    assert.same({ "tycho " .. tycho.version .. "\n", 0, "" }, { run("--version") })
    assert.matches("\ndefault_device +cpu\n$", (run("info")))
  end)

  it("tells bad arguments from failures", function()
    check_refused(2, "Did you mean 'chat'?", "caht")
    check_refused(2, "missing argument 'prompt'\nSee `tycho generate --help`", "generate " .. GPT2)
    check_refused(2, "--seed must be a number, got 'x'", ("generate %s a --seed x"):format(GPT2))
    check_refused(2, "must be one of 'chat'", "help caht")
    check_refused(1, "./missing: there is no such folder", "chat ./missing")
    check_refused(1, "top_p must be from 0 to 1, got 90", ("generate %s a --top-p 90"):format(GPT2))
    check_refused(1, "cannot write the output: No space left on device", "info >/dev/full")
  end)
end)

-- The examples for LÖVE and nginx, in the real programs: `scripts/test --hosts`.
local chatty = require("spec.examples.chatty")
local python = require("spec.support.python")
local shell = require("spec.support.shell")

describe("the example", function()
  local folder
  shell.folder_for_each(function(path) folder = path end)

  it("for LÖVE shows the model's reply, which arrives over several frames", function()
    local path, model = chatty(folder)
    local expected = model:chat({
      { role = "system", content = "You are an old lighthouse keeper. Answer in one or two short sentences." },
      { role = "user", content = "Hello" },
    }, { max_tokens = 48, temperature = 0 })
    local output = shell.output(("timeout 120 xvfb-run -a scripts/host love %s Hello %s/shot.png 2>%s/log")
      :format(shell.quote(path), shell.quote(folder), shell.quote(folder)))
    local speech, frames = output:match("^(.*)\n%(in (%d+) frames%)$")
    assert.equal(expected, speech)
    assert.is_true(tonumber(frames) > 1)
    assert.equal("\137PNG", shell.read(folder .. "/shot.png"):sub(1, 4))
  end)

  it("for nginx serves OpenAI's client, and cancels a request whose connection is dropped", function()
    local path, model = chatty(folder)
    local expected = model:chat({ { role = "user", content = "hello" } }, { max_tokens = 12, temperature = 0 })
    local port = shell.output([["${TYCHO_TEST_PYTHON:-python3}" -c 'import socket
print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])']])
    local log = folder .. "/log"
    local pid = shell.output(("scripts/host nginx %s %s >%s 2>&1 & echo $!"):format(shell.quote(path), port, log))
    finally(function()
      shell.run("kill " .. pid)
    end)
    local _, status = shell.run("curl -fs --retry 120 --retry-delay 1 --retry-connrefused --noproxy '*' "
      .. "http://127.0.0.1:" .. port .. "/stats")
    assert.equal(0, status, shell.read(log))
    python.run(("spec/examples/openai_client.py %s %s"):format(port, shell.quote(expected)), true, "no_proxy='*'")
    assert.not_matches("%[error%]", shell.read(log))
    assert.not_matches("%[warn%]", shell.read(log))
  end)
end)

-- The manual's blocks of Lua. A line that ends in `--> text` must print that text, with spaces between the values.
local lfs = require("lfs")
local manual = require("spec.docs.manual")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local ROOT = lfs.currentdir()

-- By the page's line numbers.
local function expected_of(block)
  local expected, number = {}, block.line
  for line in block.text:gmatch("(.-)\n") do
    number = number + 1
    expected[number] = line:match("%-%-> (.*)$")
  end
  return expected
end

local function limits()
  local result = {}
  for _, device in ipairs({ tycho.device(), tycho.device("cpu") }) do
    for _, pinned in ipairs({ false, true }) do
      result[#result + 1] = tycho.memory.stats({ device = device, pinned = pinned }).limit or "none"
    end
  end
  return result
end

-- Returns what the lines with an expectation printed, by line number.
local function run(block, expected)
  local printed, globals = {}, setmetatable({}, { __index = _G })
  function globals.print(...)
    local words, line = {}, debug.getinfo(2, "l").currentline
    for i = 1, select("#", ...) do
      words[i] = tostring((select(i, ...)))
    end
    printed[line] = expected[line] and table.concat(words, " ")
  end
  setfenv(assert(loadstring(("\n"):rep(block.line) .. block.text, "@" .. block.page)), globals)()
  jit.flush() -- A trace can hold a closure, and with it an array, past the leak check.
  return printed
end

describe("the example at", function()
  local set_auto_collect = tycho.memory.set_auto_collect
  local folder, auto_collect

  before_each(function()
    folder = shell.new_folder()
    -- A folder comes before a name on the hub, so a tiny checkpoint stands in for the real one.
    assert(lfs.mkdir(folder .. "/openai-community"))
    assert(lfs.link(ROOT .. "/spec/models/fixtures/gpt2", folder .. "/openai-community/gpt2", true))
    local chatty = folder .. "/HuggingFaceTB/SmolLM2-135M-Instruct"
    assert(lfs.mkdir(folder .. "/HuggingFaceTB") and lfs.mkdir(chatty))
    for _, file in ipairs({ "config.json", "model.safetensors", "tokenizer.json" }) do
      assert(lfs.link(ROOT .. "/spec/models/fixtures/llama/" .. file, chatty .. "/" .. file, true))
    end
    shell.write(chatty .. "/chat_template.jinja", "{{ messages[-1].content }}")
    assert(lfs.link(ROOT .. "/examples", folder .. "/examples", true))
    assert(lfs.chdir(folder))
    auto_collect = true
    function tycho.memory.set_auto_collect(enabled)
      set_auto_collect(enabled)
      auto_collect = enabled
    end
  end)

  after_each(function()
    tycho.memory.set_auto_collect = set_auto_collect
    assert(lfs.chdir(ROOT))
    shell.remove_folder(folder)
  end)

  for _, block in ipairs(manual.blocks("lua")) do
    it(("%s:%d prints what it says and leaves the settings alone"):format(block.page, block.line), function()
      if block.text:find("^%s*%-%- Needs a GPU") then
        require("tycho.busted").needs_gpu()
      end
      local before, expected = limits(), expected_of(block)
      assert.same(expected, run(block, expected))
      assert.same(before, limits())
      assert.is_true(auto_collect)
    end)
  end
end)

-- `tycho chat` and `tycho generate`.
local models = require("tycho.models")
local terminal = require("tycho.cli.terminal")

local talk = {}

local NUMBERS = { "max_tokens", "min_p", "repetition_penalty", "seed", "temperature", "top_k", "top_p" }

local CUT_SHORT = {
  context = "the reply has reached the end of the model's context",
  max_tokens = "the reply has reached --max-tokens",
}

---@param arguments table
---@return tycho.Model
local function load(arguments)
  local options = { device = arguments.device, dtype = arguments.dtype, revision = arguments.revision }
  options.quantize = arguments.quantize
  local model = models.load(arguments.model, options)
  return model.tokenizer and model or error(("tycho: %s has no tokenizer"):format(arguments.model), 0)
end

--- Prints a reply as it comes.
---@param model tycho.Model
---@param method "chat"|"generate"
---@param prompt any
---@param arguments table
---@param cache? tycho.Cache
---@param on_text? fun(text: string)
local function print_reply(model, method, prompt, arguments, cache, on_text)
  local options = { stop = arguments.stop[1] and arguments.stop, cache = cache }
  for _, name in ipairs(NUMBERS) do
    options[name] = arguments[name]
  end
  function options.on_token(text)
    terminal.write_untrusted(text)
    return on_text and on_text(text)
  end
  local _, _, reason = model[method](model, prompt, options)
  terminal.write("\n")
  io.stderr:write(CUT_SHORT[reason] and ("tycho: %s\n"):format(CUT_SHORT[reason]) or "")
end

---@param arguments table
---@return table[]
local function opening(arguments)
  return { arguments.system and { role = "system", content = arguments.system } }
end

---@param arguments table
function talk.generate(arguments)
  local prompt = arguments.prompt
  if prompt == "-" then
    local text, problem = io.stdin:read("*a")
    prompt = (text or error("tycho: cannot read the input: " .. problem, 0)):gsub("^\239\187\191", "")
    prompt = prompt:gsub("\r\n", "\n"):gsub("\n$", "")
  end
  local model = load(arguments)
  if not arguments.raw and model:has_chat_template() then
    local messages = opening(arguments)
    table.insert(messages, { role = "user", content = prompt })
    print_reply(model, "chat", messages, arguments)
  elseif arguments.system then
    error("tycho: --system needs a chat template, so it cannot be used with --raw or a model that has none", 0)
  else
    print_reply(model, "generate", prompt, arguments)
  end
end

--- A turn enters the conversation with the first token of its reply. So a message that is refused leaves no trace, and
--- a reply that Ctrl-C ends stays as far as it got.
---@param arguments table
function talk.chat(arguments)
  local model, messages = load(arguments), opening(arguments)
  if not model:has_chat_template() then
    error(("tycho: %s has no chat template; `tycho generate` continues a text with it"):format(arguments.model), 0)
  elseif terminal.is_interactive() then
    io.stderr:write(("%s on %s. /clear starts again, and Ctrl-D leaves.\n"):format(arguments.model, model.device))
  end
  local cache = model:new_cache()
  terminal.converse(function()
    local line = terminal.read_line("> ")
    if line == "/clear" then
      messages = opening(arguments)
    elseif line and line:find("%S") then
      local asked, reply = { unpack(messages) }, { role = "assistant", content = "" }
      local count = #asked + 1
      asked[count] = { role = "user", content = line }
      print_reply(model, "chat", asked, arguments, cache, function(text)
        messages[count], messages[count + 1], reply.content = asked[count], reply, reply.content .. text
      end)
    end
    return line ~= nil
  end)
end

return talk

-- Answers or continues a prompt with a language model, and prints the text as it comes.
package.path = arg[0]:gsub("[^/]*$", "", 1) .. "?.lua;" .. package.path

local argparse = require("argparse")
local command = require("support.command")
local models = require("tycho.models")
local system = require("system")

local parser = argparse("generate.lua", "Answers a prompt if the model has a chat template, or else continues it.")
parser:argument("model", "A folder, or a name on the Hugging Face hub, such as openai-community/gpt2.")
parser:argument("prompt", "The question, or the text to continue.")
parser:option("--max-tokens", "The most tokens to add.", "128", tonumber)
parser:option("--temperature", "0 is greedy, which is the default except in a chat.", nil, tonumber)
parser:option("--top-k", "Draw from this many of the likeliest tokens.", nil, tonumber)
parser:option("--top-p", "Draw from the likeliest tokens that have this much probability.", nil, tonumber)
parser:option("--seed", "Makes the draws repeatable.", nil, tonumber)
parser:option("--dtype", "float32, float16 or bfloat16. The default is the checkpoint's.")
parser:flag("--raw", "Continue the prompt as it is, without the chat template.")
parser:flag("--ignore-eos", "Go on past a token that ends the text.")

---@param args table
local function main(args)
  local model = models.load(args.model, { dtype = args.dtype })
  local is_chat = not args.raw and model:has_chat_template()
  local prompt = is_chat and { { role = "user", content = args.prompt } } or args.prompt
  local started, first = system.monotime(), nil
  local _, ids, reason = (is_chat and model.chat or model.generate)(model, prompt, {
    max_tokens = args.max_tokens,
    temperature = args.temperature,
    top_k = args.top_k,
    top_p = args.top_p,
    seed = args.seed,
    ignore_eos = args.ignore_eos,
    on_token = function(text)
      command.write((first or is_chat) and "" or args.prompt, text)
      first = first or system.monotime()
    end,
  })
  local now = system.monotime()
  command.write("\n")
  io.stderr:write(("%d tokens in %s on %s, ended by %s"):format(#ids, model.dtype, model.device, reason))
  if first and #ids > 1 then
    local rate = (#ids - 1) / (now - first)
    io.stderr:write(("; the first after %.0f ms, then %.1f tokens/s"):format(1000 * (first - started), rate))
  end
  io.stderr:write("\n")
end

command.run(main, parser:parse())

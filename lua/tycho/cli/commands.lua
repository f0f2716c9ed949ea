-- The named commands of `tycho`, and their arguments.
local interrupts = require("tycho.interrupts")
local terminal = require("tycho.cli.terminal")
local tycho = require("tycho")

local commands = {}

local MISUSED = 2

local DESCRIPTION = [[
Runs Lua with Tycho, and talks to language models.

   tycho FILE.lua [ARGUMENT...]   runs a script
   tycho                          reads Lua from the terminal, and prints its values]]

local EPILOG = "The exit status is 0 for success, 1 after an error, 2 for bad arguments, and 130 after Ctrl-C."

---@param command table
---@param flag string
---@param description string
---@param default? string
local function add_number(command, flag, description, default)
  command:option(flag, description, default, function(word)
    return tonumber(word), ("%s must be a number, got '%s'"):format(flag, word)
  end)
end

---@param command table
local function add_model_arguments(command)
  command:argument("model", "A folder, a GGUF file, or a name on the Hugging Face hub, such as "
    .. "HuggingFaceTB/SmolLM2-135M-Instruct or Qwen/Qwen3-8B-GGUF:Q4_K_M.")
  command:option("--system", "The system message.")
  add_number(command, "--max-tokens", "The most tokens of a reply.", "1024")
  add_number(command, "--temperature", "0 is greedy. In a chat the default is the checkpoint's.")
  add_number(command, "--top-k", "Draw from this many of the likeliest tokens.")
  add_number(command, "--top-p", "Draw from the likeliest tokens that have this much probability.")
  add_number(command, "--min-p", "Draw from the tokens with this share of the highest probability.")
  add_number(command, "--repetition-penalty", "Above 1, makes tokens that have occurred less likely.")
  command:option("--stop", "End a reply before this text. May be repeated."):count("*")
  add_number(command, "--seed", "Makes the draws repeatable.")
  command:option("--dtype", "float32, float16 or bfloat16. The default is the checkpoint's.")
  command:option("--quantize", "int4, int8 or float8. Quantises the weights as they are loaded.")
  command:option("--device", "cuda, cuda:N or cpu. The default is the first GPU, else the CPU.")
  command:option("--revision", "A branch, a tag or a commit on the hub.")
end

---@return table
local function new_parser()
  local found, argparse = pcall(require, "argparse")
  if not found then
    local advice = "tycho: the commands need argparse: `apt install lua-argparse` or `luarocks install argparse`"
    error(interrupts.is_one(argparse) and argparse or advice, 0)
  end
  local parser = argparse("tycho", DESCRIPTION, EPILOG):command_target("command"):help_max_width(100)
  parser:flag("--version", "Show the version and exit."):action(function()
    terminal.write("tycho ", tycho.version, "\n")
    os.exit(0)
  end)

  local chat = parser:command("chat"):summary("Talk to a model.")
  chat:description("Talks to a model. Each line of the input is a message. Ctrl-C ends a reply, and Ctrl-D the chat.")
  add_model_arguments(chat)

  local generate = parser:command("generate"):summary("Print a model's reply to one prompt.")
  generate:description("Answers the prompt if the model has a chat template, and otherwise continues it.")
  add_model_arguments(generate)
  generate:argument("prompt", "The text, or - to read it from the input.")
  generate:flag("--raw", "Continue the prompt as it is, without the chat template.")

  local inspect = parser:command("inspect"):summary("List the arrays of a file or a checkpoint.")
  inspect:description("Lists arrays with their dtypes and shapes. Only the headers are read.")
  inspect:argument("file", "A .safetensors, .gguf, .npy or .npz file, an index of shards, or a checkpoint's folder.")

  parser:command("info"):summary("Show versions and devices, and why a GPU was not found.")
  local help = parser:command("help"):summary("Show the help of a command.")
  help:argument("command"):target("topic"):args("?"):choices({ "chat", "generate", "inspect", "info" })
  return parser
end

---@type table<string, fun(arguments: table)>
local ACTIONS = {
  chat = function(arguments)
    require("tycho.cli.talk").chat(arguments)
  end,
  generate = function(arguments)
    require("tycho.cli.talk").generate(arguments)
  end,
  inspect = function(arguments)
    require("tycho.cli.inspect").run(arguments.file)
  end,
  help = function(arguments)
    commands.run({ arguments.topic or "--help", arguments.topic and "--help" })
  end,
  info = function()
    terminal.write(tostring(tycho.info()), "\n")
  end,
}

---@param words string[]
function commands.run(words)
  local parser = new_parser()
  local parsed, result = parser:pparse(words)
  if not parsed then
    local help = ACTIONS[words[1]] and ("tycho %s --help"):format(words[1]) or "tycho --help"
    io.stderr:write(("tycho: %s\nSee `%s`.\n"):format(result, help))
    os.exit(MISUSED)
  end
  ACTIONS[result.command](result)
end

return commands

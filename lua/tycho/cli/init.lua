-- The `tycho` command: choosing what to run, and turning its end into an exit status.
local interrupts = require("tycho.interrupts")
local terminal = require("tycho.cli.terminal")

local cli = {}

local FAILED, INTERRUPTED = 1, 130

--- Only a word that could be a command, or a misspelt one, goes to the parser. So a script starts without it.
---@param word string
---@return boolean
local function names_script(word)
  local is_command = word == "chat" or word == "generate" or word == "inspect" or word == "info" or word == "help"
  return not is_command and not word:find("^%-") and (word:find("[./]") ~= nil or io.open(word) ~= nil)
end

---@param words string[]
local function dispatch(words)
  if not words[1] then
    require("tycho.cli.repl").run()
  elseif names_script(words[1]) then
    require("tycho.cli.script").run(words[1], { unpack(words, 2) })
  else
    require("tycho.cli.commands").run(words)
  end
end

---@param words string[] the command line
---@return integer status
function cli.run(words)
  local ok, problem = interrupts.pcall(dispatch, words)
  if ok then
    return 0
  end
  terminal.report(problem)
  return interrupts.is_one(problem) and INTERRUPTED or FAILED
end

return cli

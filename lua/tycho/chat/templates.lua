-- Finds a checkpoint's chat templates, chooses one as transformers does, and keeps it compiled.
local checks = require("tycho.checks")
local core = require("tycho.core")
local json = require("tycho.json")
local next = require("tycho.next")
local pairs = require("tycho.pairs")

local ipairs, setmetatable, type = ipairs, setmetatable, type

local CALL = "apply_chat_template"
local MAX_BYTES = 2 ^ 20

local templates = {}

---@class tycho.chat.Source
---@field name string for messages
---@field text string
---@field template? tycho.jinja.Template once it has been used

--- By tokenizer. `given` is the latest one that a call brought itself.
---@type table<tycho.Tokenizer, { named?: table<string, tycho.chat.Source>, given?: tycho.chat.Source }>
local known = setmetatable({}, { __mode = "k" })

--- By folder, what another state has read there. A restricted state has only these.
---@type table<string, table<string, tycho.chat.Source>>
local adopted = {}

---@param path string
---@return tycho.chat.Source?
local function read_jinja(path)
  return not core.restricted and core.file_exists(path) and { name = path, text = core.read_text(CALL, path) } or nil
end

---@param folder string
---@param name string
---@return tycho.chat.Source?
local function read_additional(folder, name)
  return read_jinja(("%s/additional_chat_templates/%s.jinja"):format(folder, name))
end

--- The `chat_template` of a JSON file: one template, a list of `{ name, template }`, or an object of them by name.
---@param path string
---@return table<string, tycho.chat.Source>
local function read_setting(path)
  local setting, named = core.file_exists(path) and json.load(path, { object = true }) or {}, {}
  setting = setting.chat_template
  for key, entry in pairs(type(setting) == "table" and setting or { default = setting }) do
    local name, text = key, entry
    if type(entry) == "table" then
      name, text = entry.name, entry.template
    end
    if type(name) ~= "string" or type(text) ~= "string" then
      checks.fail("io", CALL, "%s: chat_template must be a string, or a list of names and templates", path)
    end
    named[name] = { name = ("%s, the chat template '%.40s'"):format(path, name), text = text }
  end
  return named
end

--- The first of the three places that holds any template has them all.
---@param folder string
---@return table<string, tycho.chat.Source>
local function read_folder(folder)
  if core.restricted then
    return adopted[folder] or {}
  end
  local named = { default = read_jinja(folder .. "/chat_template.jinja") }
  named.tool_use = read_additional(folder, "tool_use")
  for _, file in ipairs({ "tokenizer_config.json", "chat_template.json" }) do
    named = next(named) and named or read_setting(folder .. "/" .. file)
  end
  return named
end

--- The templates in a tokenizer's folder, for `adopt` in another state. Files that cannot be read give none.
---@param tokenizer tycho.Tokenizer
---@return table<string, tycho.chat.Source>?
function templates.export(tokenizer)
  if not tokenizer.folder then
    return nil
  end
  local is_read, named = pcall(read_folder, tokenizer.folder)
  local copies = {}
  for name, source in pairs(is_read and named or {}) do
    copies[name] = { name = source.name, text = source.text }
  end
  return copies
end

---@param tokenizer tycho.Tokenizer
---@param named table<string, tycho.chat.Source>
function templates.adopt(tokenizer, named)
  adopted[tokenizer.folder] = core.restricted and named or nil
end

---@param tokenizer tycho.Tokenizer
---@return table<string, tycho.chat.Source>
local function read_own(tokenizer)
  local named = tokenizer.folder and read_folder(tokenizer.folder) or {}
  for name, text in pairs((tokenizer --[[@as tycho.GgufTokenizer]]).gguf_templates or {}) do
    named[name] = { name = ("the GGUF file's chat template '%.40s'"):format(name), text = text }
  end
  return named
end

---@param source tycho.chat.Source
---@param kind "io"|"argument"
---@return tycho.jinja.Template
local function compile(source, kind)
  if not source.template then
    local jinja, unicode = require("tycho.jinja"), require("tycho.jinja.unicode") -- only now, since they need LPeg
    if #source.text > MAX_BYTES then
      checks.fail(kind, CALL, "%s has %d bytes, and the limit is %d", source.name, #source.text, MAX_BYTES)
    elseif not unicode.is_valid(source.text) or source.text:find("\0", 1, true) then
      checks.fail(kind, CALL, "%s is not text in UTF-8", source.name)
    elseif not source.text:find("{[{%%]") then
      checks.fail(kind, CALL, "%s has no {{ or {%%, so it would ignore the messages", source.name)
    end
    source.template = jinja.compile(source.text, { call = CALL, name = source.name, kind = kind })
  end
  return source.template
end

---@param named table<string, tycho.chat.Source>
---@param origin string?
---@param name string
local function fail_to_find(named, origin, name)
  if next(named) then
    checks.fail("argument", CALL, "there is no chat template named '%.40s'; the option template can name %s", name,
      checks.names(named))
  end
  checks.fail("unsupported", CALL, "%s. Load a model that was tuned for chat, such as an Instruct one, or give a Jinja "
    .. "template in the option template", (origin or "a tokenizer.json without its folder") .. " has no chat template")
end

---@param tokenizer tycho.Tokenizer
---@param choice? string a template's source, or the name of one of the checkpoint's
---@param has_tools boolean
---@return tycho.jinja.Template
function templates.choose(tokenizer, choice, has_tools)
  known[tokenizer] = known[tokenizer] or {}
  local own, folder = known[tokenizer], tokenizer.folder
  if choice and not choice:find("^[%w_-]+$") then
    own.given = own.given and own.given.text == choice and own.given or { name = "the template", text = choice }
    return compile(own.given, "argument")
  end
  local named = own.named or read_own(tokenizer)
  local name = choice or has_tools and named.tool_use and "tool_use" or "default"
  own.named, named[name] = named, named[name] or folder and read_additional(folder, name)
  local origin = folder or (tokenizer --[[@as tycho.GgufTokenizer]]).gguf_templates and "the GGUF file" or nil
  return compile(named[name] or fail_to_find(named, origin, name), "io")
end

--- Whether the checkpoint has one that a conversation gets by default.
---@param tokenizer tycho.Tokenizer
---@return boolean
function templates.exist(tokenizer)
  return read_own(tokenizer).default ~= nil
end

return templates

-- The environment variables of huggingface_hub, with the same defaults.
local system = require("tycho.hub.system")

local settings = {}

---@param name string
---@return string? value nil for an empty one too
local function variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

---@param path string
---@return string
local function expand_home(path)
  if path ~= "~" and not path:find("^~/") then
    return path
  end
  return (variable("HOME") or system.fail("io", "%s: HOME is not set; set it or HF_HOME", path)) .. path:sub(2)
end

---@return string
local function home()
  return variable("HF_HOME") or (variable("XDG_CACHE_HOME") or "~/.cache") .. "/huggingface"
end

---@return string
function settings.cache_folder()
  return expand_home(variable("HF_HUB_CACHE") or home() .. "/hub")
end

---@return string
function settings.endpoint()
  return ((variable("HF_ENDPOINT") or "https://huggingface.co"):gsub("/+$", ""))
end

---@return boolean
function settings.is_offline()
  local value = (variable("HF_HUB_OFFLINE") or ""):upper()
  return value == "1" or value == "ON" or value == "YES" or value == "TRUE"
end

---@return integer seconds for which a transfer may stand still
function settings.timeout()
  return tonumber((variable("HF_HUB_DOWNLOAD_TIMEOUT") or ""):match("^%d+")) or 30
end

--- Without spaces and line ends, which would break its header.
---@return string?
function settings.token()
  local path = variable("HF_TOKEN_PATH") or home() .. "/token"
  local is_findable = variable("HOME") or not path:find("^~")
  local token = (variable("HF_TOKEN") or is_findable and system.read_trimmed(expand_home(path)) or ""):gsub("%s", "")
  if token:find("[^!-~]") then
    system.fail("io", "%s: the token is not plain ASCII; is it in UTF-16?", variable("HF_TOKEN") and "HF_TOKEN" or path)
  end
  return token ~= "" and token or nil
end

return settings

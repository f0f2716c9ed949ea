-- The environment variables of huggingface_hub, with the same defaults.
local base = require("tycho.hub.base")
local files = require("tycho.hub.files")

local settings = {}

local DEFAULT_TIMEOUT, LONGEST_TIMEOUT = 30, 24 * 3600

---@param name string
---@return string? value nil for an empty one too
local function variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

---@param value string?
---@return boolean
local function is_true(value)
  value = (value or ""):upper()
  return value == "1" or value == "ON" or value == "YES" or value == "TRUE"
end

--- Expands a leading `~`, then `$NAME` and `${NAME}`. As in Python, a variable that is not set stays as it is written.
---@param path string
---@return string
local function expand(path)
  local start = ""
  if path == "~" or path:find("^~/") then
    start, path = variable("HOME") or base.fail("io", "%s: HOME is not set; set it or HF_HOME", path), path:sub(2)
  end
  return start .. path:gsub("%$({?)([%w_]+)(}?)", function(opening, name, closing)
    local value = os.getenv(name)
    if opening == "" then
      return value and value .. closing
    end
    return closing ~= "" and value
  end)
end

--- As in huggingface_hub, it is expanded here and again as a part of a longer path.
---@return string
local function home()
  local path = variable("HF_HOME") or (variable("XDG_CACHE_HOME") or "~/.cache") .. "/huggingface"
  return path:find("^~") and path or expand(path)
end

---@return string
function settings.cache_folder()
  return expand(variable("HF_HUB_CACHE") or variable("HUGGINGFACE_HUB_CACHE") or home() .. "/hub")
end

---@return string
function settings.endpoint()
  return ((variable("HF_ENDPOINT") or "https://huggingface.co"):gsub("/+$", ""))
end

--- The name of the variable that forbids requests, if one does.
---@return string?
function settings.offline_variable()
  local name = variable("HF_HUB_OFFLINE") and "HF_HUB_OFFLINE" or "TRANSFORMERS_OFFLINE"
  return is_true(variable(name)) and name or nil
end

---@return boolean
function settings.hides_progress()
  return is_true(variable("HF_HUB_DISABLE_PROGRESS_BARS"))
end

---@param for_headers boolean?
---@return integer seconds for which a transfer may stand still
function settings.timeout(for_headers)
  local text = for_headers and variable("HF_HUB_ETAG_TIMEOUT") or variable("HF_HUB_DOWNLOAD_TIMEOUT") or ""
  return math.min(tonumber(text:match("^%d+")) or DEFAULT_TIMEOUT, LONGEST_TIMEOUT)
end

--- The `curl` program heeds these variables, and libcurl does not.
---@return string?
function settings.ca_file()
  return variable("CURL_CA_BUNDLE") or variable("SSL_CERT_FILE")
end

---@return string?
function settings.ca_folder()
  return not variable("CURL_CA_BUNDLE") and variable("SSL_CERT_DIR") or nil
end

---@return boolean
function settings.withholds_token()
  return is_true(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
end

--- Without spaces and line ends, which would break its header.
---@return string?
function settings.token()
  if settings.withholds_token() then
    return nil
  end
  local source, token
  for _, name in ipairs({ "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN" }) do
    if (variable(name) or ""):find("%S") then
      source, token = name, variable(name)
    end
  end
  if not token then
    source = variable("HF_TOKEN_PATH") or home() .. "/token"
    token = (variable("HOME") or not source:find("^~")) and files.read_trimmed(expand(source)) or ""
  end
  token = token:gsub("%s", "")
  if token:find("[^!-~]") then
    base.fail("io", "%s: the token is not plain ASCII; is it in UTF-16?", source)
  end
  return token ~= "" and token or nil
end

return settings

-- HTTP through the `curl` program. Its options go in on stdin, so that `ps` shows no token.
local process = require("tycho.hub.process")
local settings = require("tycho.hub.settings")
local system = require("tycho.hub.system")

local curl = {}

local SUCCEEDED, CANNOT_WRITE, CANNOT_RESUME = "0", "23", "33"
local ESCAPES = { ["\\"] = "\\\\", ['"'] = '\\"', ["\n"] = "\\n", ["\r"] = "\\r" }

---@class tycho.hub.Response
---@field status integer of the last answer; 0 if none came
---@field problem? string why the transfer failed, in curl's words
---@field cannot_resume boolean
---@field cannot_write boolean
---@field headers table<string, string>[] of each answer on the way, by names in lower case

---@param text string
---@return table<string, string>[]
local function parse_headers(text)
  local answers = {}
  for line in text:gmatch("[^\r\n]+") do
    local name, value = line:match("^([%w-]+):%s*(.-)%s*$")
    if line:find("^HTTP/") then
      answers[#answers + 1] = {}
    elseif name and #answers > 0 then
      answers[#answers][name:lower()] = value
    end
  end
  return answers
end

---@param url string
---@param options table<string, string|boolean|nil> curl's, by their long names
---@return tycho.hub.Response
local function request(url, options)
  local token = settings.token()
  local common = {
    url = url,
    globoff = true,
    location = true,
    proto = url:find("^https:") and "=https" or "=http,https",
    header = token and "Authorization: Bearer " .. token, -- curl drops it when it is sent on to another host
    ["connect-timeout"] = "10",
    ["speed-time"] = tostring(settings.timeout()),
    ["suppress-connect-headers"] = true,
    ["user-agent"] = "tycho",
    ["write-out"] = "\n%{http_code} %{exitcode} %{errormsg}",
  }
  local lines = {}
  for _, group in ipairs({ common, options }) do
    for name, value in pairs(group) do
      if type(value) == "string" then
        lines[#lines + 1] = ('%s = "%s"\n'):format(name, (value:gsub(".", ESCAPES)))
      elseif value then
        lines[#lines + 1] = name .. "\n"
      end
    end
  end
  -- --disable keeps out ~/.curlrc, which could send the token elsewhere or change the output.
  local output = process.run({ "curl", "--disable", "--config", "-" }, table.concat(lines))
    or system.fail("unsupported", "downloading needs the program curl, which is not on the PATH")
  local headers, status, exit, problem = output:match("^(.*)\n(%d%d%d) (%d+) ([^\n]*)$")
  return {
    status = tonumber(status) or 0,
    problem = exit ~= SUCCEEDED and (problem or "curl was stopped, or is older than 7.75") or nil,
    cannot_resume = exit == CANNOT_RESUME,
    cannot_write = exit == CANNOT_WRITE,
    headers = parse_headers(headers or ""),
  }
end

---@param url string
---@return tycho.hub.Response
function curl.head(url)
  return request(url, { head = true, silent = true })
end

--- Appends to the file what it lacks of the body. Shows a bar on stderr unless `quiet`.
---@param url string
---@param path string
---@param quiet boolean?
---@return tycho.hub.Response
function curl.resume(url, path, quiet)
  return request(url, { output = path, ["continue-at"] = "-", fail = true, ["progress-bar"] = true, silent = quiet })
end

return curl

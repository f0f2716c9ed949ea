-- Requests to the hub and to wherever it redirects: which of them get the token, and which redirects are followed.
local base = require("tycho.hub.base")
local settings = require("tycho.hub.settings")

local MOST_REDIRECTS, LONGEST_ERROR_PAGE = 20, 2 ^ 16

---@class tycho.hub.Answer: tycho.hub.Response
---@field headers table<string, string> by names in lower case
---@field from_hub boolean whether it came from the endpoint's own host
---@field stays_on_hub boolean whether it redirects to that host

---@class tycho.hub.Http
---@field private client tycho.hub.Client? keeps the connections, from the first request on
local Http = {}
Http.__index = Http

---@return tycho.hub.Http
function Http.new()
  return setmetatable({}, Http)
end

function Http:close()
  if self.client then
    self.client:close()
  end
end

--- Nil unless the URL is one of HTTP or HTTPS.
---@param url string
---@return string?
local function origin_of(url)
  return (base.native().origin(url) or ""):lower():match("^https?://.*")
end

--- The same scheme, host and port as the endpoint, or its upgrade to HTTPS.
---@param url string
---@return boolean
local function is_on_hub(url)
  local hub = origin_of(settings.endpoint()) or base.fail("io", "HF_ENDPOINT is no http:// or https:// URL")
  local origin = origin_of(url)
  return origin == hub or origin == hub:gsub("^http://(.*):80$", "https://%1:443")
end

---@param text string
---@return table<string, string>
local function parse_headers(text)
  local headers = {}
  for line in text:gmatch("[^\r\n]+") do
    local name, value = line:match("^([%w-]+):%s*(.*)$")
    if line:find("^HTTP/") then
      headers = {} -- the ones before were those of an interim answer
    elseif name then
      headers[name:lower()] = value:match("^.*%S") or ""
    end
  end
  return headers
end

---@class tycho.hub.Wish
---@field head? boolean
---@field range? string
---@field follows? fun(answer: tycho.hub.Answer): boolean whether to follow a redirect; by default all are followed
---@field receive? fun(bytes: string, answer: tycho.hub.Answer): boolean takes a success's body, until it returns false

--- One request and its answer.
---@private
---@param url string
---@param wish tycho.hub.Wish
---@return tycho.hub.Answer
function Http:exchange(url, wish)
  local native, from_hub = base.native(), is_on_hub(url)
  local client, token = self.client or native.Client(), from_hub and settings.token()
  self.client = client
  native.reserve_descriptors()
  client:start({
    url = url,
    head = wish.head,
    range = wish.range,
    header = token and "Authorization: Bearer " .. token or nil,
    timeout = settings.timeout(wish.head),
    ca_file = settings.ca_file(),
    ca_folder = settings.ca_folder(),
  })
  local function read_answer()
    local answer = client:response() --[[@as tycho.hub.Answer]]
    answer.headers, answer.from_hub = parse_headers(answer.header_text), from_hub
    answer.stays_on_hub = answer.location ~= nil and is_on_hub(answer.location)
    return answer
  end
  local beginning, ignored = nil, 0
  base.repeat_until(function()
    local ended, bytes = client:step()
    if bytes == "" then
      return ended
    end
    beginning = beginning or read_answer()
    if wish.receive and beginning.status < 300 then
      return not wish.receive(bytes, beginning) or ended
    end
    ignored = ignored + #bytes
    return ended or ignored > LONGEST_ERROR_PAGE
  end)
  return read_answer()
end

--- Returns the last answer.
---@param url string
---@param wish tycho.hub.Wish
---@return tycho.hub.Answer
function Http:request(url, wish)
  local redirects = 0
  while true do
    local answer = self:exchange(url, wish)
    local location = answer.location
    if not location or wish.follows and not wish.follows(answer) then
      return answer
    end
    local origin = origin_of(location)
    if not origin or origin:find("^http:") and not origin_of(url):find("^http:") then
      answer.problem = "it redirects to a URL that is not HTTPS"
    elseif redirects == MOST_REDIRECTS then
      answer.problem = "it redirects without end"
    end
    if answer.problem then
      return answer
    end
    url, redirects = location, redirects + 1
  end
end

return Http

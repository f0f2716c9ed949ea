-- A hub with the one model `org/model`, and a user of it who has a home folder and an environment of their own.
local Server = require("spec.hub.server")
local assert = require("luassert")
local json = require("dkjson")
local shell = require("spec.support.shell")

local quote = shell.quote

local Mock = {}
Mock.__index = Mock

Mock.COMMIT = ("c0"):rep(20)

-- The client prints the folder or the error. Its one line is line 1 of "user.lua".
local CLIENT = [[io.write((select(2, pcall(loadstring(%q, "=user.lua")))))]]
local UNSET = "unset XDG_CACHE_HOME TRANSFORMERS_OFFLINE $(env | grep -oE '^(HF_|HUGGING)[A-Z_]*');"

--- Spares a client the first waits between its retries.
Mock.HASTE = 'require("tycho.hub.retries").LONG.first_wait = 0.001'

--- `files`, `commit` and `environment` may be changed. `tamper(request, response)` may return another response, or
--- false to hang up. `prelude` is shell code that runs before the client, `preamble` is Lua code that it runs
--- first, and `redirections` follow its command.
function Mock.open()
  local server, folder = Server.open(), shell.new_folder()
  local home = folder .. [[/Zoë's "home" $(x) \n #1]]
  return setmetatable({
    server = server,
    folder = folder,
    home = home,
    entry = home .. "/.cache/huggingface/hub/models--org--model",
    commit = Mock.COMMIT,
    files = {
      ["config.json"] = '{"model_type": "tiny"}',
      ["model.safetensors"] = ("0123456789"):rep(1000),
      ["tokenizer.json"] = '{"model": {}}',
    },
    environment = { HOME = home, HF_ENDPOINT = "http://127.0.0.1:" .. server.port, no_proxy = "*" },
    preamble = Mock.HASTE,
  }, Mock)
end

function Mock:close()
  self.server:close()
  shell.remove_folder(self.folder)
end

function Mock:snapshot(commit)
  return self.entry .. "/snapshots/" .. (commit or self.commit)
end

local etags = {}

local function is_weights(name)
  return name:find("%.safetensors$") or name:find("%.gguf$")
end

--- As on the real hub, it is the SHA-256 of weights, and git's SHA-1 of a small file.
function Mock.etag(content, name)
  local is_large = not name or is_weights(name)
  local hashed = is_large and content or ("blob %d"):format(#content) .. "\0" .. content
  if not etags[hashed] then
    local path = os.tmpname()
    local file = assert(io.open(path, "wb"))
    file:write(hashed)
    file:close()
    etags[hashed] = shell.output(("%s <%s"):format(is_large and "sha256sum" or "sha1sum", quote(path))):match("%x+")
    os.remove(path)
  end
  return etags[hashed]
end

local function content_response(request, content, headers)
  local start = tonumber((request.range or ""):match("^bytes=(%d+)%-$"))
  if start and start >= #content then
    return { status = 416 }
  end
  headers["Content-Range"] = start and ("bytes %d-%d/%d"):format(start, #content - 1, #content)
  return { status = start and 206 or 200, headers = headers, body = content:sub((start or 0) + 1) }
end

-- As on the real hub, weights are on another host, which allows only GET, and whose ETag is not the one that names
-- the blob.
function Mock:answer(request)
  local path = request.path:gsub("%%(%x%x)", function(code)
    return string.char(tonumber(code, 16))
  end)
  if path:find("^/storage/") and request.method ~= "GET" then
    return { status = 403 }
  elseif path:find("^/storage/") then
    return content_response(request, self.files[path:sub(10)], { ETag = '"storage"' })
  end
  local revision, encoded = request.path:match("^/org/model/resolve/([^/]+)/(.+)$")
  revision = revision or request.path:match("^/api/models/org/model/revision/([^/]+)$")
  if not revision then
    return { status = 404, headers = { ["X-Error-Code"] = "RepoNotFound" } }
  elseif revision ~= "main" and revision ~= "refs%2Fpr%2F1" and revision ~= self.commit then
    return { status = 404, headers = { ["X-Error-Code"] = "RevisionNotFound", ["X-Error-Message"] = "Invalid rev id" } }
  elseif not encoded then
    local siblings = {}
    for name in pairs(self.files) do
      siblings[#siblings + 1] = { rfilename = name }
    end
    return { status = 200, body = json.encode({ id = "org/model", sha = self.commit, siblings = siblings }) }
  end
  local content = self.files[path:sub(#"/org/model/resolve//" + #revision:gsub("%%2F", "/") + 1)]
  local headers = { ["X-Repo-Commit"] = self.commit }
  if not content then
    headers["X-Error-Code"] = "EntryNotFound"
    return { status = 404, headers = headers }
  elseif is_weights(path) then
    headers["X-Linked-Etag"], headers["X-Linked-Size"] = '"' .. Mock.etag(content) .. '"', #content
    headers.Location = ("http://localhost:%d/storage/%s"):format(self.server.port, encoded)
    return { status = 302, headers = headers, body = "Found" }
  end
  headers.ETag = 'W/"' .. Mock.etag(content, path) .. '"'
  return content_response(request, content, headers)
end

--- Runs the shell command in `count` processes at once, as the user. Returns what they print. Afterwards `requests` and
--- `stderr` tell what happened.
function Mock:run(program, count)
  local words = { "env" }
  for name, value in pairs(self.environment) do
    words[#words + 1] = quote(name .. "=" .. value)
  end
  local client = ("%s %s %s & echo $! >%s;"):format(
    table.concat(words, " "), program, self.redirections or "", quote(self.folder .. "/id"))
  local out, err = self.folder .. "/stdout", self.folder .. "/stderr"
  local clients = UNSET .. (self.prelude or "") .. client:rep(count or 1)
  local command = ("(%s wait) >%s 2>%s; :"):format(clients, quote(out), quote(err))
  self.requests = {}
  self.server:serve_during(command, function(request)
    self.requests[#self.requests + 1] = request
    local response = self:answer(request)
    local other = self.tamper and self.tamper(request, response)
    return other == nil and response or other
  end)
  os.remove(self.folder .. "/id")
  self.stderr = shell.read(err)
  return shell.read(out)
end

--- Calls `resolve` with these arguments, given as Lua code, through `run`. Returns the folder or the error of each
--- process, one after the other.
function Mock:resolve(arguments, count)
  local call = ('local folder = require("tycho.hub").resolve(%s) return folder'):format(arguments or '"org/model"')
  return self:run('"$(command -v luajit)" -e ' .. quote(self.preamble .. " " .. CLIENT:format(call)), count)
end

--- Lets `change(response, request)` edit or replace the answers to the requests whose "METHOD path" matches, or only
--- the first `times` of them.
function Mock:change(pattern, change, times)
  function self.tamper(request, response)
    if times ~= 0 and (request.method .. " " .. request.path):find(pattern) then
      times = times and times - 1
      return change(response, request)
    end
  end
end

--- The same for an error page with this status and these headers.
function Mock:answer_with(pattern, status, headers, times)
  self:change(pattern, function()
    return { status = status, headers = headers, body = "an error page" }
  end, times)
end

--- The paths of all that is in the model's part of the cache and matches the arguments of `find`.
function Mock:find(arguments)
  return shell.output(("cd %s 2>/dev/null || exit 0; find . ! -type d %s | LC_ALL=C sort"):format(
    quote(self.entry), arguments))
end

--- The process id of the client that is running.
function Mock:client()
  Server.wait_until(function()
    return shell.read(self.folder .. "/id"):find("\n")
  end)
  return tonumber(shell.read(self.folder .. "/id"))
end

--- `resolve` must fail at the user's line, with this kind and text.
function Mock:refuses(kind, text, arguments)
  local message = self:resolve(arguments)
  assert.matches("^user%.lua:1: tycho: " .. kind .. ": ", message)
  assert.matches(text, message, 1, true)
  return message
end

--- `resolve` must give the snapshot, with all of `files` in it.
function Mock:delivers(arguments)
  assert.equal(self:snapshot(), self:resolve(arguments))
  for name, content in pairs(self.files) do
    assert.equal(content, shell.read(self:snapshot() .. "/" .. name))
  end
end

--- The requests of the last `resolve` whose "METHOD path" matches.
function Mock:requests_for(pattern)
  local found = {}
  for _, request in ipairs(self.requests) do
    found[#found + 1] = (request.method .. " " .. request.path):find(pattern) and request or nil
  end
  return found
end

function Mock.write(path, text)
  shell.output("mkdir -p " .. quote(path:match("^(.*)/")))
  shell.write(path, text)
end

return Mock

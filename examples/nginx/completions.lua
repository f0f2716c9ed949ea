-- OpenAI's /v1/chat/completions on one scheduler, which all of a worker's requests share.
local cjson = require("cjson")
local json = require("tycho.json")
local models = require("tycho.models")

local completions = {}

-- nginx's Lua module cannot watch a descriptor, so a request that has nothing to send sleeps for a moment.
local SLEEP_SECONDS = 0.001

local SAME_NAME = { "temperature", "top_p", "seed", "stop", "presence_penalty", "frequency_penalty", "max_tokens" }
local UNSUPPORTED = { "tools", "functions", "logprobs", "logit_bias", "n" } -- unless they are empty, or n is 1
local STATUS = { argument = 400, unsupported = 400, memory = 503 }

local loading, scheduler

--- Call it in a worker: a device does not survive a fork.
function completions.load(name)
  loading = models.load_async(name)
end

local function get_scheduler()
  local model = loading:await() -- other requests are served meanwhile
  scheduler = scheduler or model:scheduler()
  return scheduler
end

--- Content may be a list of parts, of which only text is known here.
local function flatten(message)
  if type(message) == "table" and type(message.content) == "table" then
    local texts = {}
    for i, part in ipairs(message.content) do
      texts[i] = type(part) == "table" and type(part.text) == "string" and part.text
        or error("tycho: unsupported: only text can be part of a message", 0)
    end
    message.content = table.concat(texts) --[[@as any]]
  end
end

local function schema_of(format)
  local kind = type(format) == "table" and format.type
  local schema = kind == "json_object" and { type = "object" }
    or kind == "json_schema" and type(format.json_schema) == "table" and format.json_schema.schema
  if not schema and format ~= nil and kind ~= "text" then
    error("tycho: argument: response_format must be text, json_object, or json_schema with a schema", 0)
  end
  return schema or nil
end

local function submit()
  ngx.req.read_body()
  local is_json, body = pcall(json.decode, ngx.req.get_body_data() or "") -- which keeps the order of a schema's keys
  if not is_json then
    error("tycho: argument: " .. (body:match("decode: (.*)") or body), 0)
  elseif type(body) ~= "table" or type(body.messages) ~= "table" or type(body.messages[1]) ~= "table" then
    error("tycho: argument: the body must be a JSON object with a list of messages", 0)
  end
  local options = { schema = schema_of(body.response_format) }
  for _, name in ipairs(SAME_NAME) do
    options[name] = body[name]
  end
  for _, name in ipairs(UNSUPPORTED) do
    local value = body[name]
    if value and value ~= 1 and not (type(value) == "table" and next(value) == nil) then
      error("tycho: unsupported: this server does not take " .. name, 0)
    end
  end
  for _, message in ipairs(body.messages) do
    flatten(message)
  end
  options.max_tokens = body.max_completion_tokens or options.max_tokens or math.huge
  return get_scheduler():submit(body.messages, options), body
end

local function error_of(problem)
  local kind, message = tostring(problem):match("tycho: (%a+): (.*)")
  return { error = { type = kind or "server", message = message or tostring(problem) } }, STATUS[kind] or 500
end

local function send(event)
  ngx.print("data: ", type(event) == "string" and event or cjson.encode(event), "\n\n")
  ngx.flush()
end

function completions.serve()
  local request, body
  ngx.on_abort(function()
    if request then
      request:cancel()
    end
    ngx.exit(499)
  end)
  local ok, problem = pcall(function()
    request, body = submit()
  end)
  local function reply(object, choice)
    choice.index = 0
    return { id = "chatcmpl-" .. ngx.var.connection .. "-" .. ngx.var.connection_requests, object = object,
      created = math.floor(ngx.req.start_time()), model = tostring(body.model or ""), choices = { choice } }
  end
  local is_stream = ok and body.stream == true
  if is_stream then
    ngx.header.content_type = "text/event-stream"
    send(reply("chat.completion.chunk", { delta = { role = "assistant", content = "" } }))
  end

  local is_done = not ok
  while not is_done do
    scheduler:poll()
    is_done = request.done
    local text = request:read()
    if is_stream and text ~= "" then
      send(reply("chat.completion.chunk", { delta = { content = text } }))
    end
    ngx.sleep(SLEEP_SECONDS)
  end

  local reason = ok and (request.reason == "eos" or request.reason == "stop") and "stop" or "length"
  if not ok or request.error then
    local answer, status = error_of(problem or request.error)
    if is_stream then
      return send(answer)
    end
    ngx.status = status
    ngx.say(cjson.encode(answer))
  elseif is_stream then
    send(reply("chat.completion.chunk", { delta = {}, finish_reason = reason }))
    send("[DONE]")
  else
    local message = { role = "assistant", content = request.text }
    ngx.say(cjson.encode(reply("chat.completion", { message = message, finish_reason = reason })))
  end
end

function completions.stats()
  ngx.say(cjson.encode(get_scheduler():stats()))
end

return completions

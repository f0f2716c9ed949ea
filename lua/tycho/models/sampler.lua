-- Drawing each sequence's next token on the device, and copying it to the host without a wait.
--
-- `sample` draws a logit that is not finite exactly if the row has a NaN or +infinity, or is all -infinity. So the
-- drawn logit tells whether the draw means anything, and it travels in the same copy as its token.
local checks = require("tycho.checks")
local tycho = require("tycho")

---@class tycho.Sampler
---@field tokens tycho.DeviceArray {batch, 1}: the latest draw
---@field private prompts tycho.Prompts
---@field private sampling table the options of `sample`
---@field private record tycho.DeviceArray int64 {2, batch}: the tokens, then the bytes of `drawn`
---@field private drawn tycho.DeviceArray float32 {batch, 1, 1}: the tokens' logits
---@field private inboxes tycho.Inbox[] two, so that one is read while the next is copied
---@field private logits? tycho.DeviceArray a copy of the latest, if hooks may have changed them
local Sampler = {}
Sampler.__index = Sampler

---@alias tycho.Inbox { record: tycho.HostArray, tokens: tycho.HostArray, drawn: tycho.HostArray }

---@param batch integer
---@return tycho.Inbox
local function new_inbox(batch)
  local record = tycho.HostArray({ 2, batch }, "int64")
  local drawn = record:select(0, 1):view(2 * batch, "float32"):slice(0, 0, batch)
  return { record = record, tokens = record:select(0, 0), drawn = drawn }
end

--- Call it in a scope.
---@param prompts tycho.Prompts
---@param options tycho.GenerateOptions
---@param counter tycho.DeviceArray {batch}: differs from step to step
---@param has_hooks boolean
---@return tycho.Sampler
function Sampler.new(prompts, options, counter, has_hooks)
  local batch, vocabulary = #prompts.ids, prompts.model.vocabulary
  local column, record = { batch, 1 }, tycho.zeros({ 2, batch }, "int64")
  local tokens = record:select(0, 0):reshape(column)
  return setmetatable({
    prompts = prompts,
    tokens = tokens,
    record = record,
    drawn = tycho.DeviceView(record:select(0, 1).ptr, { batch, 1, 1 }, "float32", { owner = record, writable = true }),
    inboxes = { new_inbox(batch), new_inbox(batch) },
    logits = has_hooks and tycho.DeviceArray({ batch, 1, vocabulary }) or nil,
    sampling = {
      temperature = options.temperature or (options.top_k or options.top_p) and 1 or 0,
      top_k = options.top_k,
      top_p = options.top_p,
      seed = options.seed,
      counter = counter:reshape(column),
      out = tokens,
    },
  }, Sampler)
end

--- Queues a draw into `tokens`. Call it in a scope.
---@param logits tycho.DeviceArray {batch, 1, vocabulary}
function Sampler:draw(logits)
  logits = self.logits and logits:clone({ out = self.logits }) or logits
  logits:take_along_axis(logits:sample(self.sampling):reshape({ -1, 1, 1 }), { out = self.drawn })
end

--- Queues the copy of the latest draw to the host.
---@param step integer
---@param stream tycho.Stream
function Sampler:send(step, stream)
  self.record:copy_to(self.inboxes[step % 2 + 1].record, stream)
end

--- Whether the row has just one +infinity, with which a hook forces that token. With hooks no step runs ahead, so the
--- latest logits are those in question.
---@private
---@param number integer
---@return boolean
function Sampler:is_forced(number)
  return self.logits ~= nil and tycho.scope(function()
    return self.logits:select(0, number - 1):eq(math.huge):sum():item() == 1
  end)
end

---@private
---@param step integer
---@param number integer
---@param logit number
function Sampler:fail(step, number, logit)
  local cause = logit ~= logit and "hold NaN" or logit > 0 and "hold +infinity" or "are all masked, as -infinity"
  local whose = self.prompts.batched and (" of prompt %d"):format(number) or ""
  local hint = self.prompts.model.dtype == "float16"
    and '; float16 overflows past 65504, so try loading the model with dtype = "bfloat16" or "float32"' or ""
  local message = "at step %d the logits%s %s, so no token can be drawn%s"
  checks.fail("argument", "generate", message, step, whose, cause, hint)
end

--- Waits for the tokens of a step. Raises if a reply that is still going on got a meaningless one.
---@param step integer from 1
---@param replies tycho.Replies
---@return integer[]
function Sampler:receive(step, replies)
  local inbox = self.inboxes[step % 2 + 1]
  for number, logit in ipairs(inbox.drawn:table()) do
    local is_finite = math.abs(logit) < math.huge
    if not (is_finite or replies:has_ended(number) or logit == math.huge and self:is_forced(number)) then
      self:fail(step, number, logit)
    end
  end
  return inbox.tokens:table()
end

return Sampler

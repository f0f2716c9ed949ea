-- A character who answers what you type, while the game keeps its frame rate.
--
--   scripts/host love MODEL [QUESTION [SCREENSHOT.png]]
--
-- With a screenshot's name it ends after the first reply, and prints that.
local models = require("tycho.models")

local ROLE = "You are an old lighthouse keeper. Answer in one or two short sentences."
local MOST_MESSAGES = 9 -- older turns are forgotten, so that the rest fit the model's context

local graphics = love.graphics
local messages = { { role = "system", content = ROLE } }
local loading, scheduler, request, screenshot
local typed, speech, frames = "", "", 0

function love.load(arguments)
  loading = models.load_async(arguments[1])
  messages[2], screenshot = arguments[2] and { role = "user", content = arguments[2] }, arguments[3]
  graphics.setNewFont(16)
  graphics.setBackgroundColor(0.07, 0.1, 0.2)
end

local function save_and_quit(image)
  local file = assert(io.open(screenshot, "wb"))
  assert(file:write(image:encode("png"):getString()))
  assert(file:close())
  print(("%s\n(in %d frames)"):format(speech, frames))
  love.event.quit()
end

function love.update()
  local model = loading:poll()
  if not model then
    return
  end
  scheduler = scheduler or model:scheduler({ max_sequences = 1 })
  if not request and messages[#messages].role == "user" then
    request, speech, frames = scheduler:submit(messages, { max_tokens = 48, temperature = 0 }), "", 0
  end
  scheduler:poll() -- never waits for the model
  if request then
    speech, frames = speech .. request:read(), frames + 1
  end
  if request and request.done then
    messages[#messages + 1], request = { role = "assistant", content = speech }, nil
    if screenshot then
      graphics.captureScreenshot(save_and_quit)
    end
  end
end

function love.textinput(text)
  typed = typed .. text
end

function love.keypressed(key)
  if key == "backspace" then
    typed = typed:gsub("[^\128-\191][\128-\191]*$", "")
  elseif key == "return" and typed ~= "" and messages[#messages].role ~= "user" then
    messages[#messages + 1], typed = { role = "user", content = typed }, ""
    while #messages > MOST_MESSAGES or messages[2].role ~= "user" do
      table.remove(messages, 2)
    end
  end
end

local function draw_keeper(time)
  local y = 190 + 3 * math.sin(2 * time)
  graphics.setColor(0.95, 0.75, 0.15)
  graphics.ellipse("fill", 120, y + 120, 85, 75)
  graphics.setColor(0.95, 0.8, 0.68)
  graphics.circle("fill", 120, y, 55)
  graphics.setColor(0.93, 0.93, 0.93)
  graphics.arc("fill", 120, y + 14, 54, 0, math.pi)
  graphics.setColor(0.16, 0.25, 0.45)
  graphics.rectangle("fill", 60, y - 66, 120, 38, 12)
  graphics.circle("fill", 100, y - 8, 5)
  graphics.circle("fill", 140, y - 8, 5)
  graphics.ellipse("fill", 120, y + 30, 14, request and 6 + 4 * math.sin(18 * time) or 2)
end

function love.draw()
  local time = love.timer.getTime()
  draw_keeper(time)
  graphics.setColor(1, 1, 1)
  graphics.rectangle("fill", 230, 30, 390, 170, 16)
  graphics.polygon("fill", 232, 150, 232, 180, 190, 195)
  local question = messages[#messages - (messages[#messages].role == "assistant" and 1 or 0)]
  graphics.printf(question.role == "user" and "You: " .. question.content or "", 240, 230, 380)
  graphics.print("> " .. typed .. (time % 1 < 0.5 and "_" or ""), 240, 320)
  graphics.setColor(0.1, 0.1, 0.1)
  graphics.printf(scheduler and speech or "(waking up)", 248, 44, 356)
end

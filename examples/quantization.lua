-- What each format of weights costs and saves: perplexity, KL divergence, size, speed, and the error of each layer.
package.path = arg[0]:gsub("[^/]*$", "", 1) .. "?.lua;" .. package.path

local argparse = require("argparse")
local command = require("support.command")
local file_writer = require("support.file_writer")
local models = require("tycho.models")
local plot = require("quantization.plot")
local system = require("system")
local tycho = require("tycho")

local FORMATS = { "int8", "float8", "int4" }
local TIMED_TOKENS = 32

local parser = argparse("quantization.lua", "Compares a model with its quantised forms, on the start of a text.")
parser:argument("model", "A folder, or a name on the Hugging Face hub.")
parser:argument("file", "A text in UTF-8.")
parser:option("--also", "A quantised checkpoint of the same model, such as a GGUF file. May be repeated."):count("*")
parser:option("--tokens", "How many tokens of the text to use, up to the model's context.", "512", tonumber)
parser:option("--dtype", "float32, float16 or bfloat16. The default is the checkpoint's.")
parser:option("--svg", "Also plot the results in this file.")

---@class quantization.Row
---@field name string
---@field perplexity number
---@field divergence number the mean KL divergence from the original's predictions, in nats
---@field megabytes number
---@field speed number tokens a second
---@field errors number[] the relative error of each layer's output

--- The log-probabilities after each id but the last, and each layer's output.
---@param model tycho.Model
---@param ids integer[]
---@return tycho.DeviceArray
---@return table<string, tycho.DeviceArray>
local function predictions(model, ids)
  local outputs = {}
  local function keep(x, name)
    outputs[name] = x:clone()
  end
  return model:forward(ids, { hooks = { ["layers.*.output"] = keep } }):slice(0, 0, -1):log_softmax(), outputs
end

---@param model tycho.Model
---@param first integer the token to start from
---@return number tokens_per_second
local function speed_of(model, first)
  local options, best = { max_tokens = math.min(TIMED_TOKENS, model.context - 1), ignore_eos = true }, math.huge
  for _ = 1, 3 do -- the first run compiles kernels
    local start = system.monotime()
    model:generate({ first }, options)
    best = math.min(best, system.monotime() - start)
  end
  return options.max_tokens / best
end

---@param model tycho.Model
---@param ids integer[]
---@param expected tycho.DeviceArray the original's log-probabilities
---@param outputs table<string, tycho.DeviceArray> of the original's layers
---@return quantization.Row without its name
local function measure(model, ids, expected, outputs)
  local actual, errors = model:forward(ids):slice(0, 0, -1):log_softmax(), {}
  for i, point in ipairs(model:compare(outputs, ids).points) do
    errors[i] = point.error
  end
  local next_ids = tycho.array(ids, "int32"):slice(0, 1):reshape({ -1, 1 })
  return {
    perplexity = math.exp(-actual:take_along_axis(next_ids):mean():item()),
    divergence = (expected:exp() * (expected - actual)):sum(-1):mean():item(),
    megabytes = model.nbytes / 1e6,
    speed = speed_of(model, ids[1]),
    errors = errors,
  }
end

---@param args table
local function main(args)
  assert(args.tokens >= 2 and args.tokens % 1 == 0, "--tokens must be an integer, 2 or more")
  local write_svg = file_writer(args.svg)
  local text, model = command.read_text(args.file), models.load(args.model, { dtype = args.dtype, quantize = false })
  local ids = assert(model.tokenizer, "the model has no tokenizer.json"):encode(text)
  assert(#ids >= 2, args.file .. " must have at least two tokens")
  ids = table.move(ids, 1, math.min(#ids, args.tokens, model.context), 1, {})

  local rows, expected, outputs = {}, predictions(model, ids)
  local dtype = model.dtype --[[@as "float32"|"float16"|"bfloat16"]]
  local function add(name, variant)
    local row = tycho.scope(measure, variant, ids, expected, outputs)
    variant:free() -- so that only one model is in memory at a time
    row.name, rows[#rows + 1] = name, row
    command.write(("%-12s %10.4f %10.2e %9.4g %9.1f\n"):format(name, row.perplexity, row.divergence, row.megabytes,
      row.speed))
  end
  command.write(("%-12s %10s %10s %9s %9s\n"):format("weights", "perplexity", "KL", "MB", "tokens/s"))
  add(dtype, model)
  for _, format in ipairs(FORMATS) do
    add(format, models.load(args.model, { dtype = dtype, quantize = format, tokenizer = false }))
  end
  for _, source in ipairs(args.also) do
    local name = source:gsub("%.gguf$", ""):match("([^-./:]+)/*$") or source
    add(name, models.load(source, { dtype = dtype, tokenizer = false }))
  end
  write_svg(plot(("%s: %d tokens on %s"):format(args.model, #ids, expected.device.name), rows))
end

command.run(main, parser:parse())

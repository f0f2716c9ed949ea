-- The tiny checkpoints, and changed copies of them.
local json = require("dkjson")
local measure = require("spec.models.measure")
local models = require("tycho.models")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local folders = { NAMES = { "gpt2", "llama", "llama3", "qwen2" } }

--- In fixtures/quantized.
folders.QUANTIZED = {
  "awq", "ct_actorder", "ct_float8", "ct_int8", "ct_symmetric", "ct_zeros", "fp8_block", "fp8_tensor", "gptq_experts",
  "gptq_symmetric", "gptq_v1", "gptq_v2",
}

local made, loaded = {}, {}

function folders.fixture(name)
  return "spec/models/fixtures/" .. name
end

--- What transformers computed, as arrays; `ids` and `greedy` as lists.
function folders.expected(name)
  local expected = tycho.load(folders.fixture(name) .. "/expected.safetensors")
  expected.ids, expected.greedy = expected.ids:table(), expected.greedy:table()
  return expected
end

--- A new folder, until `clean_up`.
function folders.empty()
  made[#made + 1] = shell.new_folder()
  return made[#made]
end

--- A copy until `clean_up`, after `change.config(settings)` and `change.tensors(tensors)` have edited those.
function folders.changed(name, change)
  local folder = folders.empty() .. "/mon modèle"
  shell.output(("cp -r %s %s"):format(folders.fixture(name), shell.quote(folder)))
  if change.config then
    local settings = json.decode(shell.read(folder .. "/config.json"))
    change.config(settings)
    shell.write(folder .. "/config.json", json.encode(settings))
  end
  if change.tensors then
    tycho.scope(function()
      local tensors = tycho.load(folder .. "/model.safetensors")
      tycho.save(folder .. "/model.safetensors", change.tensors(tensors) or tensors)
    end)
  end
  return folder
end

--- A copy whose config.json has these settings too.
function folders.with_settings(name, settings)
  return folders.changed(name, {
    config = function(config)
      for key, value in pairs(settings) do
        config[key] = value
      end
    end,
  })
end

--- A fixture or a folder, in float32 unless there are options, until `clean_up`.
function folders.load(name, options)
  loaded[#loaded + 1] = models.load(name:find("/") and name or folders.fixture(name), options or { dtype = "float32" })
  return loaded[#loaded]
end

function folders.clean_up()
  for _, model in ipairs(loaded) do
    model:free()
  end
  for _, folder in ipairs(made) do
    shell.remove_folder(folder)
  end
  made, loaded = {}, {}
end

--- Within the limit for float32.
function folders.agree(expected, actual)
  local value = measure.max_error(actual, expected)
  assert(value <= measure.FLOAT32_LIMIT, ("the relative error is %g"):format(value))
end

function folders.part(list, first, last)
  return { unpack(list, first, last) }
end

function folders.joined(first, second)
  local list = { unpack(first) }
  for _, entry in ipairs(second) do
    list[#list + 1] = entry
  end
  return list
end

return folders

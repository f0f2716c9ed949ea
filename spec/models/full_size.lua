-- Random checkpoints of real models' shapes, which full_size.py has transformers write and run on the default device.
-- `scripts/test --full-size` runs this. TYCHO_TEST_SHAPES can name some of the shapes, with spaces between them.
local measure = require("spec.models.measure")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local SHAPES = os.getenv("TYCHO_TEST_SHAPES") or [[
  mixtral-8x7b qwen3-30b-a3b llama-3.2-1b gpt2 smollm2-135m qwen2.5-0.5b qwen3-8b mistral-7b gemma-2-9b gemma-3-1b
  gemma-3-12b phi-3-mini phi-4-mini phi-4 pythia-2.8b
]]
local DECODED = 32

-- The same rows as `model:forward(ids)`, but the last ones come one at a time, through a cache.
local function decode(model, ids)
  local cache = model:new_cache({ capacity = #ids })
  local rows = { model:forward({ unpack(ids, 1, #ids - DECODED) }, { cache = cache }) }
  for i = #ids - DECODED + 1, #ids do
    rows[#rows + 1] = model:forward({ ids[i] }, { cache = cache })
  end
  return tycho.concat(rows)
end

describe("at full size,", function()
  local folder

  -- One process for all shapes, since importing torch takes longer than any of them. If it fails, the specs of the
  -- shapes that it did write still tell something.
  lazy_setup(function()
    folder = shell.new_folder()
    local shapes = SHAPES:gsub("%s+", " "):gsub("%S+", shell.quote)
    local arguments = ("%s %s %s"):format(shell.quote(folder), tycho.device(), shapes)
    local output = shell.run('"${TYCHO_TEST_PYTHON:-python3}" -B spec/models/full_size.py ' .. arguments)
    io.stdout:write("\n", output)
  end)

  lazy_teardown(function()
    shell.remove_folder(folder)
  end)

  for shape in SHAPES:gmatch("%S+") do
    local function with_checkpoint(dtype, fn)
      local expected = tycho.load(("%s/%s/expected.safetensors"):format(folder, shape))
      measure.with_model(folder .. "/" .. shape, { dtype = dtype }, function(model)
        fn(model, expected, expected["ids.1"]:table())
      end)
    end

    it(shape .. " gives transformers' float32 logits, with and without a cache", function()
      with_checkpoint("float32", function(model, expected, ids)
        local whole, limit = model:forward(ids), measure.FLOAT32_LIMIT
        measure.within(limit, shape .. ", float32", measure.max_error(whole, expected.logits))
        measure.within(limit, shape .. ", cached against uncached", measure.max_error(decode(model, ids), whole))
      end)
    end)

    it(shape .. " gives transformers' greedy ids, singly and in a batch", function()
      with_checkpoint("float32", measure.check_greedy)
    end)

    it(shape .. " has at most 1.5 times transformers' error in bfloat16", function()
      with_checkpoint("bfloat16", function(model, expected, ids)
        local limit = 1.5 * expected.bfloat16_error:item()
        measure.within(limit, shape .. ", bfloat16", measure.l2_error(model:forward(ids), expected.logits))
        measure.within(limit, shape .. ", bfloat16 cached", measure.l2_error(decode(model, ids), expected.logits))
      end)
    end)

    it(shape .. " leaves the same bits in a bfloat16 cache from its graph as from single calls", function()
      with_checkpoint("bfloat16", function(model, _, ids)
        measure.check_graph(model, { ids, { unpack(ids, 1, 5) } })
      end)
    end)
  end
end)

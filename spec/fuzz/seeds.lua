-- Writes a fuzz target's first inputs, which come from the specs' fixtures.
--
--   luajit spec/fuzz/seeds.lua TARGET FOLDER   from the checkout
local json = require("dkjson")
local lfs = require("lfs")
local shell = require("spec.support.shell")

local target, folder = ...
local count = 0

local function add(bytes)
  count = count + 1
  shell.write(("%s/seed-%03d"):format(folder, count), bytes)
end

local function add_files(from, pattern)
  for name in lfs.dir(from) do
    if name:find(pattern) then
      shell.write(folder .. "/seed-" .. name, shell.read(from .. "/" .. name))
    end
  end
end

-- With sorted keys, so that every run starts from the same bytes.
local function encode(value)
  local keys = {}
  local function collect(item)
    for key, entry in pairs(type(item) == "table" and item or {}) do
      keys[key] = type(key) == "string" or nil
      collect(entry)
    end
  end
  collect(value)
  local order = {}
  for key in pairs(keys) do
    order[#order + 1] = key
  end
  table.sort(order)
  return json.encode(value, { keyorder = order })
end

local function tokenizer_fixture(name)
  return (assert(json.decode(shell.read("spec/tokenizer/fixtures/" .. name .. ".json"))))
end

local seeds = {}

function seeds.npy()
  add_files("spec/io/fixtures", "%.npy$")
end

function seeds.safetensors()
  add_files("spec/io/fixtures", "%.safetensors$")
  local entry = '"%s":{"dtype":"U8","shape":[%d],"data_offsets":[%d,%d]}'
  local header = ("{%s,%s}"):format(entry:format("full", 4, 0, 4), entry:format("empty", 0, 4, 4))
  add(string.char(#header, 0, 0, 0, 0, 0, 0, 0) .. header .. "data")
end

function seeds.npz()
  add_files("spec/io/fixtures", "%.npz$")
end

function seeds.gguf()
  local writer = require("bench.gguf.writer")
  for kind, form in pairs(writer.TYPES) do
    local tensors = { { name = "a", type = kind, shape = { 2, form.values }, data = "\1\2\3" },
      { name = "b", type = "F32", shape = {}, data = "\0" } }
    writer.write(folder .. "/seed-" .. kind, { ["general.alignment"] = 8, list = { { 1 }, { "a" } } }, tensors)
  end
  for _, model in ipairs({ "gpt2", "llama" }) do
    local metadata = { ["tokenizer.chat_template"] = "{{ messages }}", ["general.architecture"] = "phi3" }
    for key, value in pairs({
      model = model, pre = "llama-bpe", tokens = { "<unk>", "<s>", "<|end|>", "a", "b", "ab", "▁" }, merges = { "a b" },
      token_type = { 2, 3, 4, 1, 1, 1, 1 }, scores = { kind = "float", 0, 0, 0, -1, -2, -3, -4 }, bos_token_id = 1,
      add_eos_token = true,
    }) do
      metadata["tokenizer.ggml." .. key] = value
    end
    writer.write(folder .. "/seed-" .. model, metadata, {})
  end
  add_files("spec/io/fixtures", "^split.*%.gguf$")
end

function seeds.shard_index()
  add_files("spec/io/fixtures", "%.index%.json$")
end

function seeds.tuning()
  add_files("spec/gemm/fixtures", "%.json$")
end

function seeds.signature()
  for _, spec in ipairs({ "signature", "foreign", "launch", "compile" }) do
    for text in shell.read("spec/extend/" .. spec .. "_spec.lua"):gmatch('"([%w_ *]+%([^"\n]*%))"') do
      add(text)
    end
  end
  add(("int,"):rep(63):gsub(".+", "__global__ void f(%0stream);"))
  add("\0" .. ("choices"):rep(18))
end

-- The variants go onto the smallest vocabulary that has every byte.
function seeds.tokenizer_file()
  local small = json.decode(shell.read("spec/models/fixtures/gpt2/tokenizer.json"))
  add_files("spec/models/fixtures/llama", "^tokenizer%.json$")
  for _, style in ipairs({ "gpt2", "llama3", "qwen2", "smollm2" }) do
    local settings = tokenizer_fixture(style)
    settings.model.vocab, settings.model.merges = small.model.vocab, small.model.merges
    add(encode(settings))
  end
  for _, variant in ipairs(tokenizer_fixture("variants")) do
    for key, value in pairs(small) do
      variant.members[key] = variant.members[key] or value
    end
    add(encode(variant.members))
  end
  for _, pipeline in ipairs(tokenizer_fixture("pipelines")) do
    local settings = tokenizer_fixture(pipeline.style)
    for key, value in pairs(json.decode(pipeline.members, 1, json.null)) do
      settings[key] = value
    end
    add(encode(settings))
  end
end

function seeds.tokenizer_text()
  for style = 0, 3 do
    for _, text in ipairs(tokenizer_fixture("texts")) do
      add(string.char(style, 0) .. text)
    end
    add(string.char(style, 255) .. "the  stars")
  end
  local variants = tokenizer_fixture("variants")
  for i, variant in ipairs(variants) do
    add(string.char(3 + i, 0) .. table.concat(variant.texts))
  end
  for i, pipeline in ipairs(tokenizer_fixture("pipelines")) do
    add(string.char(3 + #variants + i, 0) .. pipeline.cases[1].text .. pipeline.cases[2].text)
  end
end

assert(seeds[target], "there are no seeds for that target")()

local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local json = require("dkjson")
local random = require("spec.support.random")
local score = require("tycho.models.score")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local recorded = json.decode(shell.read("spec/models/recorded/generation.json")).scores

local function assert_scores(expected, sum, logprobs)
  local total = 0
  assert.equal(#expected, #logprobs)
  for i, logprob in ipairs(expected) do
    total = total + logprob
    assert.near(logprob, logprobs[i], 1e-4)
  end
  assert.near(total, sum, 1e-4 * math.max(#expected, 1))
end

local function by_forward(model, prompt, continuation)
  return tycho.scope(function()
    local rows = model:forward(folders.joined(prompt, continuation)):slice(0, #prompt - 1, -1):log_softmax()
    return rows:take_along_axis(tycho.array(continuation, "int64"):reshape({ -1, 1 })):flatten():table()
  end)
end

local function random_ids(source, model, least, most)
  local ids = {}
  for i = 1, source:integer(least, most) do
    ids[i] = source:integer(0, model.vocabulary - 1)
  end
  return ids
end

local function limit_passes(tokens)
  local usual = score.TOKENS_PER_PASS
  score.TOKENS_PER_PASS = { cpu = tokens, cuda = tokens }
  return function()
    score.TOKENS_PER_PASS = usual
  end
end

describe("model:score", function()
  after_each(folders.clean_up)

  it("gives transformers' log-probabilities, for one pair of texts and for lists", function()
    local model, prompts, continuations = folders.load("llama"), {}, {}
    for i, case in ipairs(recorded) do
      prompts[i], continuations[i] = case.prompt, case.continuation
      assert_scores(case.logprobs, model:score(case.prompt, case.continuation))
    end
    local sums, lists = model:score(prompts, continuations)
    local choice_sums, choice_lists = model:score(prompts[1], folders.part(continuations, 1, 4))
    for i, case in ipairs(recorded) do
      assert_scores(case.logprobs, sums[i], lists[i])
      assert_scores(i <= 4 and case.logprobs or {}, choice_sums[i] or 0, choice_lists[i] or {})
    end
  end)

  for _, name in ipairs({ "gpt2", "llama", "gemma3", "phi3" }) do
    it("agrees with forward however the passes divide the items, for " .. name, function()
      local model, source, prompts, choices = folders.load(name), random(1), {}, {}
      for i = 1, 5 do
        prompts[i], choices[i] = random_ids(source, model, 1, 34), {}
        for j = 1, i == 3 and 9 or source:integer(1, 3) do
          choices[i][j] = random_ids(source, model, 1, 7)
        end
      end
      local sums, lists = model:score(prompts, choices)
      finally(limit_passes(8))
      local small_sums, small_lists = model:score(prompts, choices)
      for i, prompt in ipairs(prompts) do
        for j, choice in ipairs(choices[i]) do
          local expected = by_forward(model, prompt, choice)
          assert_scores(expected, sums[i][j], lists[i][j])
          assert_scores(expected, small_sums[i][j], small_lists[i][j])
        end
      end
    end)
  end

  it("computes a repeated prompt once, and only the logits that it needs", function()
    local model, shapes = folders.load("llama"), {}
    local function note(x, name)
      shapes[name] = x:dim(1)
    end
    local prompts, continuations = { { 1, 2, 3, 4 }, { 9 }, { 1, 2, 3, 4 } }, { { 5, 6, 7 }, { 8 }, { 6, 6 } }
    model:score(prompts, continuations, { hooks = { embeddings = note, logits = note } })
    assert.same({ embeddings = 4 + 1 + 2 + 1, logits = 2 + 2 + 1 }, shapes)
  end)

  it("bounds the logits that exist at a time", function()
    local model, source, rows = folders.load("llama"), random(2), {}
    local prompt, continuation = random_ids(source, model, 3, 3), random_ids(source, model, 100, 100)
    local expected = by_forward(model, prompt, continuation)
    model.vocabulary = 2 ^ 21
    local hooks = { logits = function(x) rows[#rows + 1] = x:dim(1) end }
    assert_scores(expected, model:score(prompt, continuation, { hooks = hooks }))
    assert.is_true(math.max(unpack(rows)) <= 32)
  end)

  it("gives an empty continuation 0, and refuses what cannot be scored", function()
    local model = folders.load("llama")
    assert.same({ { 0, 0 }, { {}, {} } }, { model:score({ "a", { 1 } }, { "", {} }) })
    assert.same({ {}, {} }, { model:score({}, {}) })
    for text, arguments in pairs({
      ["there are 2 prompts, but 1 continuations"] = { { "a", "b" }, { "c" } },
      ["the continuations must be a list"] = { { "a" }, "c" },
      ["the prompt must have at least one token"] = { {}, "c" },
      ["each entry of continuation 2 must be an integer from 0 to 299"] = { { "a", "b" }, { "c", { 300 } } },
      ["the continuation must be a string or a list of ids, got nil"] = { "a" },
      ["the continuation has 132 tokens with its prompt, but the model's context is 128"] = { "a", ("#"):rep(130) },
    }) do
      expect.refused("argument", "score: " .. text, model.score, model, unpack(arguments))
    end
  end)
end)

-- Ctrl-C at each instruction of a call in turn. As in `luajit`, it is a hook that raises one error.
local core = require("tycho.core")
local folders = require("spec.models.folders")
local lfs = require("lfs")
local replace_files = require("tycho.models.replace_files")
local shell = require("spec.support.shell")
local tycho = require("tycho")

-- Of the instructions of a model's call, every so many are tried.
local STRIDE = tonumber(os.getenv("TYCHO_TEST_STRIDE")) or 97

local function interrupted_at(count, fn)
  local struck = false
  local ok, problem = pcall(function()
    debug.sethook(function()
      debug.sethook()
      struck = true
      error("interrupted!", 0)
    end, "", count)
    fn()
    debug.sethook()
  end)
  debug.sethook()
  assert.same({ not struck, struck and "interrupted!" or nil }, { ok, problem }, "at instruction " .. count)
  return struck
end

-- Calls `check` after each interrupt. The coroutine must be back in its own `use`, scope and range by then.
local function sweep(stride, fn, check)
  jit.off() -- compiled code calls no hook
  jit.flush()
  local count, context = 1, core.context()
  local ok, problem = pcall(tycho.scope, tycho.Stream().use, tycho.Stream(), function()
    local before = { unpack(context, 1, 3) }
    while interrupted_at(count, fn) do
      for field = 1, 3 do
        assert(context[field] == before[field], ("field %d of the context, at instruction %d"):format(field, count))
      end
      tycho.scope(check or os.time)
      count = count + stride
    end
  end)
  jit.on()
  assert(ok, problem)
  assert.is_true(count > 10 * stride)
end

describe("an interrupt anywhere", function()
  after_each(folders.clean_up)

  it("leaves `use` and `scope`, which frees its arrays", function()
    local stream, made = tycho.Stream(), nil
    sweep(1, function()
      stream:use(tycho.scope, function()
        made = tycho.zeros(2)
        return tycho.scope(tycho.add, made, 1):sum():item()
      end)
    end, function()
      assert.is_false((pcall(tycho.clone, made)))
    end)
  end)

  it("ends a capture", function()
    local x = tycho.zeros(1)
    sweep(1, function()
      tycho.capture(tycho.fill, x, 1):free()
    end, function()
      assert.equal(0, x:item())
    end)
  end)

  it("leaves a range, and ends a profile", function()
    local x = tycho.zeros(1)
    local function nested()
      tycho.range("outer", tycho.range, "inner", tycho.fill, x, 1)
    end
    local function check_labels(profile)
      local range = profile.operations[#profile.operations].range
      assert.same({ "inner", "outer" }, { range.name, range.parent.name, range.parent.parent })
    end
    check_labels(tycho.profile(function()
      sweep(1, nested)
    end))
    sweep(3, function()
      tycho.profile(nested)
    end, function()
      check_labels(tycho.profile(nested))
    end)
  end)

  it("leaves all of a folder's old files, or all of the new ones that a model saves", function()
    local folder = shell.new_folder()
    finally(function()
      shell.remove_folder(folder)
    end)
    local function write_new(path)
      shell.write(path, "new")
    end
    local function renew()
      os.remove(folder .. "/added")
      shell.write(folder .. "/replaced", "old")
      shell.write(folder .. "/removed", "old")
    end
    renew()
    sweep(7, function()
      replace_files(folder, { added = write_new, replaced = write_new, removed = false })
    end, function()
      local found = {}
      for name in lfs.dir(folder) do
        found[name] = name:find("%w") and shell.read(folder .. "/" .. name) or nil
      end
      assert.same(found.added and { added = "new", replaced = "new" } or { replaced = "old", removed = "old" }, found)
      renew()
    end)
  end)

  describe("in a model's call", function()
    local model, expected, prompt

    before_each(function()
      model, expected = folders.load("gpt2"), folders.expected("gpt2")
      prompt = folders.part(expected.ids, 1, 3)
    end)

    after_each(function()
      expected = nil
    end)

    -- Row `row` of the cache must hold the prompt's first tokens, so that the next one gives transformers' logits.
    local function check_goes_on(cache, row, length)
      tycho.with(cache:fork({ row }), function(copy)
        local logits = model:forward({ expected.ids[length + 1] }, { cache = copy:truncate(length), last = true })
        folders.agree(expected.logits:select(0, length), logits)
      end)
    end

    it("leaves the cache as it was, or with the whole reply", function()
      local cache
      local function renew()
        cache = model:new_cache()
        model:forward(prompt, { cache = cache }):free()
      end
      renew()
      sweep(STRIDE, function()
        model:generate({ 5 }, { cache = cache, max_tokens = 3, ignore_eos = true })
      end, function()
        assert.is_true(cache.lengths[1] == 3 or cache.lengths[1] == 7)
        check_goes_on(cache, 0, 3)
        cache:free()
        renew()
      end)
    end)

    it("leaves a scheduler able to go on with its requests", function()
      local scheduler, requests = model:scheduler({ max_sequences = 2, chunk_tokens = 16, page_size = 4 }), {}
      local greedy = folders.part(expected.greedy, 1, 3)
      sweep(STRIDE * 3, function()
        for i = 1, 3 do
          requests[i] = scheduler:submit(expected.ids, { max_tokens = 3, ignore_eos = true })
        end
        scheduler:run()
      end, function()
        scheduler:run()
        for _, request in ipairs(requests) do
          if request.error ~= "interrupted!" then
            assert.same({ model.tokenizer:decode(request.ids), greedy }, { request.text, request.ids })
          end
        end
        assert.equal(0, scheduler:stats().used_tokens)
      end)
      scheduler:free()
    end)

    it("is passed on from the coroutine of a model that is the reference", function()
      local ids = { 1 }
      sweep(STRIDE * 3, function()
        model:compare(model, ids, { points = { "embeddings" } })
      end)
    end)

    for _, rows in ipairs({ { 1, 0 }, { 1, 0, 1 } }) do
      it(("leaves a cache's rows in their old order or in the new one, of %d"):format(#rows), function()
        local filled = model:new_cache({ batch = 2 })
        model:forward({ prompt, { 9, 9 } }, { cache = filled })
        local old, new, cache = filled:fork(), filled:fork(rows), filled:fork()
        local function contents(of)
          return { of.lengths, of.batch, of.keys:slice(2, 0, 3):table(), of.values:slice(2, 0, 3):table() }
        end
        local states = { [3] = contents(old), [2] = contents(new) }
        sweep(5, function()
          cache:reorder(rows)
        end, function()
          assert.same(states[cache.lengths[1]], contents(cache))
          cache:free()
          cache = filled:fork()
        end)
      end)
    end
  end)
end)

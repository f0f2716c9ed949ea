-- How a scheduler lives in a host's loop: polls, its descriptor, coroutines, callbacks and lifetimes.
local descriptors = require("spec.support.descriptors")
local expect = require("spec.support.expect")
local folders = require("spec.models.folders")
local stall = require("spec.support.stall")
local tycho = require("tycho")

local part, readable = folders.part, descriptors.readable

local LONG_MS = 10000

describe("a scheduler in a host", function()
  local model, prompt, greedy

  before_each(function()
    local expected = folders.expected("llama")
    model, prompt, greedy = folders.load("llama"), expected.ids, expected.greedy
  end)

  after_each(folders.clean_up)

  local function submit(scheduler, on_token)
    return scheduler:submit(prompt, { max_tokens = #greedy, ignore_eos = true, on_token = on_token })
  end

  local function in_use()
    tycho.device():synchronize()
    return tycho.memory.stats().in_use
  end

  it("never waits for the device, and is readable only when a poll has something to do", function()
    local stream = tycho.Stream()
    local scheduler = model:scheduler({ stream = stream })
    local fd, request = scheduler.fd, nil
    for _ = 1, 2 do
      submit(scheduler):await()
    end
    assert.same({ false, false }, { scheduler:poll(), readable(fd, 20) })
    stall.during(stream, function()
      request = submit(scheduler)
      assert.is_true(readable(fd))
      assert.same({ true, true, false }, { scheduler:poll(), scheduler:poll(), readable(fd, 20) })
      submit(scheduler):cancel()
      assert.same({ true, false, "", false }, { scheduler:poll(), readable(fd, 20), request:read(), request.done })
    end)
    local pieces = {}
    repeat
      assert.is_true(readable(fd, LONG_MS))
      local count, has_work = #request.ids, scheduler:poll()
      assert.is_true(#request.ids > count)
      pieces[#pieces + 1] = request:read()
    until not has_work
    assert.same({ greedy, request.text, "max_tokens" }, { request.ids, table.concat(pieces), request.reason })
    assert.same({ fd, false }, { scheduler.fd, readable(fd, 20) })
    submit(scheduler):cancel()
    assert.is_false(readable(fd))
    scheduler:free()
    assert.same({ -1, false }, { scheduler.fd, descriptors.is_open(fd) })
  end)

  it("wakes an edge-triggered loop until the end, also where callbacks suspend its polls", function()
    local scheduler = model:scheduler()
    local has_edge, close = descriptors.watch_edges(scheduler.fd)
    finally(close)
    for _, on_token in ipairs({ function() end, coroutine.yield }) do
      local request = submit(scheduler, on_token)
      while not request.done do
        assert.is_true(has_edge(LONG_MS))
        coroutine.wrap(scheduler.poll)(scheduler)
      end
      assert.same(greedy, request.ids)
    end
  end)

  it("is readable if the descriptor is first asked for after a submission", function()
    local scheduler = model:scheduler()
    submit(scheduler)
    assert.is_true(readable(scheduler.fd))
  end)

  it("lets coroutines await their requests, and yields what their host can block on", function()
    local scheduler, tasks, replies = model:scheduler({ max_sequences = 2 }), {}, {}
    for i = 1, 3 do
      tasks[i] = coroutine.create(function()
        replies[i] = select(2, submit(scheduler):await())
      end)
    end
    while tasks[1] do
      local task = table.remove(tasks, 1)
      local _, pending = assert(coroutine.resume(task))
      if pending then
        pending:synchronize()
        table.insert(tasks, task)
      end
    end
    assert.same({ greedy, greedy, greedy }, replies)
  end)

  it("cancels a request that waits or runs, and keeps what it had", function()
    local scheduler, running = model:scheduler({ max_sequences = 1 }), nil
    running = submit(scheduler, function()
      return #running.ids == 3 and running:cancel() or nil
    end)
    local waiting, last = submit(scheduler), submit(scheduler)
    waiting:cancel()
    scheduler:run()
    last:cancel()
    assert.same({ part(greedy, 1, 3), {}, greedy }, { running.ids, waiting.ids, last.ids })
    assert.same({ "cancelled", "cancelled", "max_tokens" }, { running.reason, waiting.reason, last.reason })
  end)

  it("can be cancelled in the middle of planning a step, as by a finalizer", function()
    local scheduler, embed = model:scheduler({ graph = false }), model.network.embed
    local first, second = submit(scheduler), submit(scheduler)
    function model.network.embed(...)
      first:cancel()
      return embed(...)
    end
    scheduler:run()
    assert.same({ "cancelled", greedy, 0 }, { first.reason, second.ids, scheduler:stats().used_tokens })
  end)

  it("lets a callback end its reply, submit, poll, await and free", function()
    local scheduler, inner = model:scheduler(), nil
    local ended = submit(scheduler, function() return false end)
    local outer = submit(scheduler, function()
      if not inner then
        inner = submit(scheduler)
        inner:await()
      end
    end)
    scheduler:run()
    assert.same({ { greedy[1] }, "on_token", greedy, greedy }, { ended.ids, ended.reason, outer.ids, inner.ids })
    local freeing, other = submit(scheduler, function() scheduler:free() end), submit(scheduler)
    scheduler:run()
    assert.same({ "cancelled", "cancelled" }, { freeing.reason, other.reason })
    expect.refused("argument", "poll: the Scheduler has been freed", scheduler.poll, scheduler)
  end)

  it("goes on when a callback yields and is never resumed", function()
    local scheduler, yields = model:scheduler(), true
    local first = submit(scheduler, function() return yields and coroutine.yield() or nil end)
    local second = submit(scheduler)
    coroutine.wrap(scheduler.run)(scheduler)
    yields = false
    scheduler:run()
    assert.same({ greedy, greedy }, { first.ids, second.ids })
  end)

  it("belongs to no scope, and cannot be captured", function()
    local scheduler = tycho.scope(model.scheduler, model)
    local request = tycho.scope(scheduler.submit, scheduler, prompt, { max_tokens = 4, repetition_penalty = 1.0001 })
    while tycho.scope(scheduler.poll, scheduler) do
      assert.is_true(readable(scheduler.fd, LONG_MS))
    end
    assert.same(part(greedy, 1, 4), request.ids)
    expect.refused("unsupported", "cannot be captured", tycho.capture, scheduler.poll, scheduler)
  end)

  it("gives everything back when it is freed with work in flight", function()
    collectgarbage()
    local before, stream = in_use(), tycho.Stream()
    local scheduler = model:scheduler({ stream = stream })
    for _ = 1, 2 do
      submit(scheduler):await()
    end
    local request = submit(scheduler)
    stall.during(stream, function()
      scheduler:poll()
      scheduler:free()
    end)
    assert.same({ true, "cancelled", before }, { request.done, request.reason, in_use() })
  end)

  it("finishes a request that is dropped, holds none that is done, and is collected itself", function()
    collectgarbage()
    local before, weak, tokens = in_use(), setmetatable({}, { __mode = "v" }), 0
    local scheduler = model:scheduler()
    weak.ids = submit(scheduler, function() tokens = tokens + 1 end).ids
    collectgarbage()
    scheduler:run()
    jit.flush()
    collectgarbage()
    assert.same({ #greedy }, { tokens, weak.ids })
    local done = submit(scheduler)
    done:await()
    submit(scheduler)
    scheduler:poll()
    scheduler = nil -- luacheck: ignore 311
    jit.flush()
    collectgarbage()
    collectgarbage()
    assert.same({ before, greedy }, { in_use(), done.ids })
  end)

  it("fails its requests once the model has been freed", function()
    local scheduler = model:scheduler()
    local request = submit(scheduler)
    scheduler:poll()
    model:free()
    scheduler:run()
    assert.matches("the Model has been freed", request.error)
    expect.refused("argument", "submit: the Model has been freed", submit, scheduler)
  end)

  it("is not needed for generate to yield in place of its waits", function()
    local stream, ids = tycho.Stream(), nil
    local function generate()
      local options = { max_tokens = #greedy, ignore_eos = true, await = true, stream = stream }
      ids = select(2, model:generate(prompt, options))
    end
    generate()
    local task = coroutine.wrap(generate)
    stall.during(stream, function()
      assert.is_false(task():query())
    end)
    for pending in task do
      pending:synchronize()
    end
    assert.same(greedy, ids)
  end)
end)

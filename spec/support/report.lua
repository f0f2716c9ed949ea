-- busted's output: a line of marks per file, then each skip with its reason and each failure.
-- The counts go to the file named by TYCHO_TEST_COUNTS, where scripts/test adds those of the C tests.

local monotime = require("system").monotime

local MARKS = { success = ".", pending = "s", failure = "F", error = "F" }

-- Unbuffered, so that the output shows how far a run got when the process dies.
local function write(...)
  io.stdout:write(...)
  io.stdout:flush()
end

local function describe_problem(message)
  return type(message) == "table" and require("pl.pretty").write(message) or tostring(message)
end

return function(options)
  local busted = require("busted")
  local handler = require("busted.outputHandlers.base")()
  local passed, skips, failures = 0, {}, {}
  local started -- when the latest file did
  local spec = {} -- the latest to start: its name, and then its status and its reason for skipping

  -- busted stops calling an event's subscribers unless each returns true as its second result.
  local function on(event, callback)
    busted.subscribe(event, function(...)
      callback(...)
      return nil, true
    end)
  end

  local function record_failure(element, _, message, trace)
    local name = handler.getFullName(element)
    if element.descriptor == "after_each" then
      -- The hook runs once the spec has been counted, and its verdict is about that spec.
      name = ("%s (in after_each)"):format(spec.name)
      if spec.status == "success" then
        passed, spec.status = passed - 1, "failure"
      end
    end
    local traceback = options.verbose and trace and trace.traceback or ""
    failures[#failures + 1] = ("FAILED: %s\n%s%s"):format(name, describe_problem(message), traceback)
  end

  local function finish()
    for _, skip in ipairs(skips) do
      write(skip, "\n")
    end
    for _, failure in ipairs(failures) do
      write("\n", failure, "\n")
    end
    local path = os.getenv("TYCHO_TEST_COUNTS")
    if path then
      local file = assert(io.open(path, "w"))
      file:write(("%d %d %d\n"):format(passed, #failures, #skips))
      file:close()
    else
      write(("%d passed, %d failed, %d skipped\n"):format(passed, #failures, #skips))
    end
  end

  function handler.subscribe()
    require("busted.languages.en") -- busted leaves loading its own messages to the output handler
    on({ "file", "start" }, function(file)
      started = monotime()
      write(file.name, " ")
    end)
    on({ "file", "end" }, function()
      local seconds = monotime() - started
      write(seconds >= 1 and (" %.0f s\n"):format(seconds) or "\n")
    end)
    on({ "test", "start" }, function(element)
      spec = { name = handler.getFullName(element) }
      if options.verbose then
        write("\n  ", spec.name, " ")
      end
    end)
    on({ "pending" }, function(_, _, message)
      spec.reason = message and message:gsub("^.-:%d+: ", "")
    end)
    on({ "test", "end" }, function(_, _, status)
      spec.status = status
      if status == "success" then
        passed = passed + 1
      elseif status == "pending" then
        skips[#skips + 1] = ("skipped: %s: %s"):format(spec.name, spec.reason or "no reason given")
      end
      write(MARKS[status])
    end)
    on({ "failure" }, record_failure)
    on({ "error" }, record_failure)
    on({ "exit" }, finish)
  end

  return handler
end

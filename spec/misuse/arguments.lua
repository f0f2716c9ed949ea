-- The sweep of arguments: each value in each position and option, then in several at once.
local trial = require("spec.misuse.trial")
local values = require("spec.misuse.values")
local world = require("spec.misuse.world")

local COMBINATIONS = { quick = 40, full = 2000 }

-- No argument takes it, unless that takes anything.
local JUNK = "coroutine.create(print)"

local function is_plain(value)
  return type(value) == "table" and not getmetatable(value)
end

local function copy(value)
  local result = {}
  for key, entry in next, value do
    result[key] = entry
  end
  return result
end

--- A copy of the container with the value at that path. It adds no entry where the path is gone.
local function replaced(container, path, value, depth)
  depth = depth or 1
  if not is_plain(container) then
    return container
  end
  local result, key = copy(container), path[depth]
  if depth < #path then
    value = replaced(container[key], path, value, depth + 1)
  end
  result[key] = value
  if depth == 1 then
    result.n = math.max(container.n, key)
  end
  return result
end

local function extended(path, key)
  local result = copy(path)
  result[#result + 1] = key
  return result
end

local function is_among(list, path)
  local text = table.concat(path, ".")
  for name in (list or ""):gmatch("%S+") do
    if name == text or name:sub(-1) == "*" and text:sub(1, #name - 1) == name:sub(1, -2) then
      return true
    end
  end
  return false
end

--- The keys of a table among the arguments, with the options that the call names when it meets an unknown one.
local function keys_at(entry, path, container)
  local attempt, set, keys = trial.new(entry), copy(container), {}
  local ok, problem = attempt:call(pcall, replaced(attempt.arguments, extended(path, "unheard of"), true))
  attempt:close()
  for name in (not ok and problem:match("'unheard of'; the options are ([%w_, ]+)") or ""):gmatch("[%w_]+") do
    set[name] = true
  end
  for key in pairs(set) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

--- The paths of all arguments and of what their tables hold or may hold, and last that of a surplus argument.
local function paths_of(entry)
  local attempt, paths = trial.new(entry), {}
  local arguments = attempt.arguments
  attempt:close()
  local function visit(path, value)
    paths[#paths + 1] = path
    for _, key in ipairs(is_plain(value) and keys_at(entry, path, value) or {}) do
      visit(extended(path, key), value[key])
    end
  end
  for position = 1, arguments.n + 1 do
    visit({ position }, arguments[position])
  end
  return paths, arguments.n
end

local function may_take(entry, path, value)
  return not (value.is_address and is_among(entry.addresses, path) or value.is_large and is_among(entry.repeats, path)
    or value.is_cdata and is_among(entry.callback, path))
end

--- A change is `{ label, apply(arguments, w), must_fail }`.
local function change_of(placements)
  local labels = {}
  for i, placement in ipairs(placements) do
    labels[i] = table.concat(placement.path, ".") .. " = " .. placement.value.label
  end
  return {
    label = table.concat(labels, " and "),
    apply = function(arguments, w)
      for _, placement in ipairs(placements) do
        arguments = replaced(arguments, placement.path, placement.value.get(w))
      end
      return arguments
    end,
  }
end

local function add_single_changes(changes, entry, paths, stride)
  for i, path in ipairs(paths) do
    for j, value in ipairs(values) do
      if value.label == JUNK or (i + j) % stride == 0 and may_take(entry, path, value) then
        local change = change_of({ { path = path, value = value } })
        change.must_fail = value.label == JUNK and not is_among(entry.anything, path)
          and not (entry.variadic and i == #paths)
        changes[#changes + 1] = change
      end
    end
  end
end

-- A lone odd array seldom gets past the check that the shapes agree.
local function add_odd_arrays(changes, entry, paths)
  local attempt, array_paths = trial.new(entry), {}
  for _, path in ipairs(paths) do
    local value = attempt.arguments
    for _, key in ipairs(path) do
      value = value[key]
    end
    array_paths[#array_paths + 1] = tostring(getmetatable(value)):find("Array") and path or nil
  end
  attempt:close()
  for _, value in ipairs(values) do
    local placements = {}
    for i, path in ipairs(value.is_array and array_paths or {}) do
      placements[i] = { path = path, value = value }
      changes[#changes + 1] = i > 1 and change_of(copy(placements)) or nil
    end
  end
end

local function add_counts(changes, entry, count)
  for given = 0, count - 1 do
    changes[#changes + 1] = {
      label = given .. " arguments",
      apply = function(arguments)
        return trial.pack(unpack(arguments, 1, given))
      end,
    }
  end
  changes[#changes + 1] = {
    label = "7000 arguments",
    must_fail = not entry.variadic,
    apply = function(arguments)
      local many = copy(arguments)
      many.n, many[7000] = 7000, true
      return many
    end,
  }
end

local function changes_of(entry, full)
  local changes, paths, count = {}, paths_of(entry)
  add_single_changes(changes, entry, paths, full and 1 or (entry.alike or entry.slow) and 16 or 3)
  add_odd_arrays(changes, entry, paths)
  add_counts(changes, entry, count)
  return changes, paths
end

--- Random pairs and triples of the changes that worked alone, since those get furthest.
local function combinations_of(worked, count)
  local changes = {}
  math.randomseed(#worked)
  for i = 1, math.min(count, #worked * (#worked - 1) / 2) do
    local parts, labels = {}, {}
    for j = 1, 2 + i % 2 do
      parts[j] = worked[math.random(#worked)]
      labels[j] = parts[j].label
    end
    changes[i] = {
      label = table.concat(labels, " and "),
      apply = function(arguments, w)
        for _, part in ipairs(parts) do
          arguments = part.apply(arguments, w)
        end
        return arguments
      end,
    }
  end
  return changes
end

--- Makes each call, in a new world whenever one has worked. Returns those that worked and those that were refused.
local function try_all(entry, changes, log)
  local attempt, worked, refused = trial.new(entry), {}, {}
  for _, change in ipairs(changes) do
    log.call(change.label)
    local ok, problem = attempt:call(pcall, change.apply(attempt.arguments, attempt.world))
    table.insert(ok and worked or refused, change)
    log.count(ok and "worked" or "refused")
    if ok then
      attempt:close()
      attempt = trial.new(entry)
    end
    if ok and change.must_fail then
      log.fault(change.label, "it was accepted")
    elseif not ok and not trial.kind_of(problem) then
      log.fault(change.label, "the error is not Tycho's: " .. tostring(problem))
    end
  end
  attempt:close()
  return worked, refused
end

--- What the refused calls from `first` to `last` changed.
local function changed_by(entry, refused, first, last)
  local function contents(calling)
    local attempt = trial.new(entry)
    for i = first, last do
      local arguments = refused[i].apply(attempt.arguments, attempt.world)
      if calling then
        attempt:call(pcall, arguments)
      end
    end
    local result = world.contents(attempt.world)
    attempt:close()
    return result
  end
  return world.difference(contents(false), contents(true))
end

--- Halves the list until it finds the call at fault.
local function check_unchanged(entry, refused, first, last, log)
  local name = changed_by(entry, refused, first, last)
  if name and first >= last then
    log.fault(refused[first].label, "it was refused, but changed " .. name)
  elseif name then
    local middle = math.floor((first + last) / 2)
    local found = check_unchanged(entry, refused, first, middle, log)
    if not (found or check_unchanged(entry, refused, middle + 1, last, log)) then
      log.fault("several calls", "they were refused, but changed " .. name)
    end
  end
  return name
end

return function(entry, log, full)
  local worked, refused = try_all(entry, changes_of(entry, full), log)
  check_unchanged(entry, refused, 1, #refused, log)
  if not (entry.addresses or entry.slow) then
    try_all(entry, combinations_of(worked, COMBINATIONS[full and "full" or "quick"]), log)
  end
end

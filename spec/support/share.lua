-- Runs a share of a file's specs, so that scripts/test can spread the file over several processes.
--
-- The share "alone" is the specs that are tagged #alone, in their own name or in that of a `describe` around them.
-- They fill the device's memory or compare times, so nothing runs beside them. "2/3" is the second of every three
-- of the others.
local busted = require("busted")

return function(share)
  local part, parts = share:match("^(%d+)/(%d+)$")
  local names, seen = {}, 0

  local function is_in_share(name)
    if (table.concat(names, " ") .. " " .. tostring(name)):find("#alone", 1, true) then
      return nil, share == "alone"
    end
    seen = seen + 1
    return nil, part ~= nil and (seen - 1) % parts + 1 == tonumber(part)
  end

  busted.subscribe({ "describe", "start" }, function(element)
    names[#names + 1] = element.name or ""
    return nil, true
  end)
  busted.subscribe({ "describe", "end" }, function()
    names[#names] = nil
    return nil, true
  end)
  busted.subscribe({ "register", "it" }, is_in_share, { priority = 1 })
  busted.subscribe({ "register", "pending" }, is_in_share, { priority = 1 })
end

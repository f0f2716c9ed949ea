-- `it` for a spec that is skipped on a GPU.
local busted = require("busted")
local tycho = require("tycho")

return function(title, fn)
  local declare = tycho.device().kind == "cpu" and busted.it or busted.pending
  declare(title, fn)
end

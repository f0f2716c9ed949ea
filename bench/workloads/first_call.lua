-- Prints the milliseconds of a process's first call of a compiled function, until its result is there.
local folder = arg[0]:match("^(.*)/") or "."
package.path = ("%s/../?.lua;%s"):format(folder, package.path)

local now = require("timing").now
local tycho = require("tycho")

local x, y, z = tycho.randn({ 4096 }), tycho.randn({ 4096 }), tycho.randn({ 4096 })
tycho.device():synchronize()
local start = now()
tycho.compile(function(a, b, c)
  return ((a * b + c):tanh() * 0.5 + 1) * a
end)(x, y, z)
tycho.device():synchronize()
print((now() - start) / 1000)

-- Running a program that does not outlive a Ctrl-C. `io.popen` could neither stop it nor stop waiting for it.
local system = require("tycho.hub.system")

local ffi = require("ffi")
local interrupts = require("tycho.interrupts")

local process = {}

ffi.cdef([[
  extern char **tycho_hub_environ __asm__("environ");
  int tycho_hub_actions_init(void *actions) __asm__("posix_spawn_file_actions_init");
  int tycho_hub_actions_add(void *actions, int from, int to) __asm__("posix_spawn_file_actions_adddup2");
  int tycho_hub_actions_destroy(void *actions) __asm__("posix_spawn_file_actions_destroy");
  int tycho_hub_spawn(int *id, const char *program, const void *actions, const void *attributes, const char **words,
                      char **environment) __asm__("posix_spawnp");
  int tycho_hub_waitpid(int id, int *status, int options) __asm__("waitpid");
  int tycho_hub_kill(int id, int signal) __asm__("kill");
]])

local C = ffi.C
local ENOENT, SIGKILL, WNOHANG = 2, 9, 1
local Actions = ffi.typeof("uint64_t[32]") -- has room for a posix_spawn_file_actions_t

--- C stores the id, so that no interrupt can come between the start and that.
---@param id ffi.cdata*
---@param words string[]
---@param stdin file*
---@param stdout file*
---@return integer code an errno, or 0
local function start(id, words, stdin, stdout)
  local actions, code = Actions(), 0
  C.tycho_hub_actions_init(actions)
  ffi.gc(actions, C.tycho_hub_actions_destroy)
  for number, file in ipairs({ stdin, stdout }) do
    code = code ~= 0 and code or C.tycho_hub_actions_add(actions, system.descriptor(file), number - 1)
  end
  local list = ffi.new("const char *[?]", #words + 1)
  for i, word in ipairs(words) do
    list[i - 1] = word
  end
  return code ~= 0 and code or C.tycho_hub_spawn(id, words[1], actions, nil, list, C.tycho_hub_environ)
end

--- Its input and output pass through files that have no name.
---@param words string[] the program, which is looked for on the PATH, and its arguments
---@param input string
---@return string? output nil if there is no such program
function process.run(words, input)
  local stdin, stdout, id = io.tmpfile(), io.tmpfile(), ffi.new("int[1]")
  local ready = stdin and stdout and stdin:write(input) and stdin:seek("set")
  system.check(ready, "write a temporary file", words[1])
  local function has_ended()
    return id[0] == 0 or C.tycho_hub_waitpid(id[0], nil, WNOHANG) ~= 0
  end
  local output
  interrupts.finally(function()
    local code = start(id, words, stdin, stdout)
    if code ~= ENOENT then
      system.check(code == 0, "run it", words[1], code)
      system.wait_until(has_ended)
      stdout:seek("set")
      output = stdout:read("*a") or ""
    end
  end, function()
    if not has_ended() then
      C.tycho_hub_kill(id[0], SIGKILL)
      system.wait_until(has_ended)
    end
    system.close(stdin)
    system.close(stdout)
  end)
  return output
end

return process

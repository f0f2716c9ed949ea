-- An HTTP server on loopback. It answers while a command runs, in the spec's own process, so a handler is a closure.
local ffi = require("ffi")

ffi.cdef([[
  typedef struct { uint16_t family; uint8_t port[2], host[4], padding[8]; } spec_address;
  typedef struct { int descriptor; short events, happened; } spec_poll;
  int spec_socket(int, int, int) __asm__("socket");
  int spec_bind(int, const spec_address *, unsigned) __asm__("bind");
  int spec_listen(int, int) __asm__("listen");
  int spec_getsockname(int, spec_address *, unsigned *) __asm__("getsockname");
  int spec_accept(int, void *, void *) __asm__("accept");
  long spec_recv(int, void *, size_t, int) __asm__("recv");
  long spec_send(int, const void *, size_t, int) __asm__("send");
  int spec_close(int) __asm__("close");
  int spec_wait(spec_poll *, unsigned long, int) __asm__("poll");
  int spec_fileno(void *) __asm__("fileno");
]])

local C = ffi.C
local AF_INET, SOCK_STREAM, SOCK_CLOEXEC, MSG_NOSIGNAL, POLLIN = 2, 1, 0x80000, 0x4000, 1

local Server = {}
Server.__index = Server

function Server.open()
  local socket = C.spec_socket(AF_INET, SOCK_STREAM + SOCK_CLOEXEC, 0)
  local address = ffi.new("spec_address", { family = AF_INET, host = { 127, 0, 0, 1 } })
  assert(C.spec_bind(socket, address, ffi.sizeof(address)) == 0 and C.spec_listen(socket, 16) == 0)
  assert(C.spec_getsockname(socket, address, ffi.new("unsigned[1]", ffi.sizeof(address))) == 0)
  return setmetatable({ socket = socket, port = address.port[0] * 256 + address.port[1] }, Server)
end

function Server:close()
  C.spec_close(self.socket)
end

function Server.sleep(milliseconds)
  C.spec_wait(nil, 0, milliseconds)
end

--- Fails if `is_done` stays false for a minute.
function Server.wait_until(is_done)
  local deadline = os.time() + 60
  while not is_done() do
    assert(os.time() < deadline, "the client hangs")
    Server.sleep(5)
  end
end

--- Returns when the client hangs up.
function Server.wait_for_close(connection)
  assert(C.spec_wait(ffi.new("spec_poll[1]", { { connection, POLLIN } }), 1, 60000) > 0, "the client hangs")
end

local function receive(connection)
  local text, buffer = "", ffi.new("char[4096]")
  repeat
    local count = C.spec_recv(connection, buffer, ffi.sizeof(buffer), 0)
    if count <= 0 then
      return nil
    end
    text = text .. ffi.string(buffer, count)
  until text:find("\r\n\r\n")
  local request = {}
  request.method, request.path = text:match("^(%u+) (%S+)")
  for name, value in text:gmatch("\n([%w-]+): ([^\r]*)") do
    request[name:lower()] = value
  end
  return request
end

local function send(connection, request, response)
  local body = response.body or ""
  local lines = { ("HTTP/1.1 %d Status"):format(response.status), "Connection: close" }
  lines[3] = response.length ~= false and "Content-Length: " .. (response.length or #body) or nil
  for name, value in pairs(response.headers or {}) do
    lines[#lines + 1] = name .. ": " .. value
  end
  local text = table.concat(lines, "\r\n") .. "\r\n\r\n" .. (request.method == "HEAD" and "" or body)
  C.spec_send(connection, text, #text, MSG_NOSIGNAL)
  if response.hold then
    response.hold(connection)
  end
end

--- Runs a command that prints nothing, and answers until it ends. `handle` gets `method`, `path` and the headers in
--- lower case, and returns `{ status, headers, body, length }`, where the length may be a lie, or false for none.
--- Nil hangs up. If there is a function `hold(connection)` too, it is called after the answer has been sent, while the
--- connection is open.
function Server:serve_during(command, handle)
  local pipe = assert(io.popen(command))
  local watched = ffi.new("spec_poll[2]", { { self.socket, POLLIN }, { C.spec_fileno(pipe), POLLIN } })
  while watched[1].happened == 0 do
    assert(C.spec_wait(watched, 2, 60000) > 0, "the command hangs")
    if watched[0].happened ~= 0 then
      local connection = C.spec_accept(self.socket, nil, nil)
      local request = receive(connection)
      local response = request and handle(request)
      if response then
        send(connection, request, response)
      end
      C.spec_close(connection)
    end
  end
  pipe:close()
end

return Server

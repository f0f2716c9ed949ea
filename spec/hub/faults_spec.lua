-- Downloads over a network that fails, and from a server that sends the wrong bytes.
local Mock = require("spec.hub.mock")
local monotime = require("system").monotime
local shell = require("spec.support.shell")

local WEIGHTS = "^GET /storage"

describe("a download", function()
  local mock, blob

  before_each(function()
    mock = Mock.open()
    blob = mock.entry .. "/blobs/" .. Mock.etag(mock.files["model.safetensors"])
  end)

  after_each(function()
    mock:close()
  end)

  local function ranges()
    local list = {}
    for i, request in ipairs(mock:requests_for(WEIGHTS)) do
      list[i] = request.range or "all"
    end
    return table.concat(list, " ")
  end

  local function damage(response)
    response.body = response.body:sub(1, -2) .. "?"
  end

  describe("tries again", function()
    it("after each status that may pass, for headers and for content", function()
      local statuses, failed = { 408, 429, 500, 502, 503, 504 }, {}
      function mock.tamper(request)
        local key = request.method .. request.path
        if not failed[key] then
          failed[key] = table.remove(statuses, 1)
          statuses[#statuses + 1] = failed[key]
          return { status = failed[key], body = "an error page" }
        end
      end
      mock:delivers()
    end)

    it("after the server hangs up", function()
      mock:change("", function()
        return false
      end, 3)
      mock:delivers()
    end)

    it("after the transfer has stood still", function()
      mock.environment.HF_HUB_DOWNLOAD_TIMEOUT = "1"
      mock:change(WEIGHTS, function(response)
        response.length, response.body = #response.body, "0"
        response.hold = function(connection)
          mock.server.wait_for_close(connection)
        end
      end, 1)
      mock:delivers()
      assert.equal("all bytes=1-", ranges())
    end)

    it("no sooner than the server asks, in seconds, by a date or through its rate limit", function()
      for _, headers in ipairs({
        function()
          return { ["Retry-After"] = 1 }
        end,
        function()
          return { ["Retry-After"] = os.date("!%a, %d %b %Y %H:%M:%S GMT", os.time() + 2) }
        end,
        function()
          return { RateLimit = '"resolvers";r=0;t=1' }
        end,
      }) do
        local times = {}
        mock:change(WEIGHTS, function()
          times[#times + 1] = monotime()
          return #times == 1 and { status = 429, headers = headers() } or nil
        end)
        mock:delivers()
        assert.is_true(times[2] - times[1] > 0.9)
        shell.remove_folder(mock.entry)
      end
    end)

    it("for as long as each try gets further", function()
      mock:change(WEIGHTS, function(response)
        response.length, response.body = #response.body, response.body:sub(1, 1000)
      end)
      mock:delivers()
      assert.equal(10, #mock:requests_for(WEIGHTS))
    end)

    it("for an optional file of a cached model too", function()
      mock:delivers()
      assert(os.remove(mock:snapshot() .. "/tokenizer.json"))
      mock:answer_with("tokenizer", 503, nil, 1)
      mock:delivers()
    end)
  end)

  describe("gives up", function()
    it("after five retries that get no further", function()
      mock:change(WEIGHTS, function()
        return { status = 200, length = 10000, body = "0123" }
      end)
      mock:refuses("io", "got only 4 bytes of model.safetensors")
      assert.equal(6, #mock:requests_for(WEIGHTS))
    end)

    it("at once if the wait would be too long, or another try cannot help", function()
      for text, answer in pairs({
        ["HTTP 429; it asks for a wait of 86400 s"] = { 429, { ["Retry-After"] = 86400 } },
        ["cannot get model.safetensors from the hub: HTTP 403"] = { 403 },
      }) do
        mock:answer_with(WEIGHTS, unpack(answer))
        mock:refuses("io", text)
        assert.equal(1, #mock:requests_for(WEIGHTS))
        assert.equal("", mock:find("-name '*.incomplete'"))
      end
    end)

    it("on a file that is longer than the hub said, and keeps none of it", function()
      mock:change(WEIGHTS, function(response)
        response.body = "?" .. response.body
      end)
      mock:refuses("io", "got more than the 10000 bytes of model.safetensors")
      assert.equal("", mock:find("-name '*.incomplete'"))
    end)
  end)

  describe("that breaks off", function()
    -- The first answer is cut short, and `later` changes the others.
    local function break_off(length, later)
      local count = 0
      mock:change(WEIGHTS, function(response)
        count = count + 1
        if count > 1 then
          return later and later(response, count)
        end
        response.body, response.length = response.body:sub(1, 4003), length
      end)
    end

    for name, length in pairs({ ["gave its size"] = 10000, ["calls it whole"] = 4003, ["gave no size"] = false }) do
      it("goes on where it stopped if the server " .. name, function()
        break_off(length)
        mock:delivers()
        assert.equal("all bytes=4003-", ranges())
      end)
    end

    it("starts again if the server has no ranges, refuses this one or sends another", function()
      local content = mock.files["model.safetensors"]
      for _, answer in ipairs({
        { status = 200, body = content },
        { status = 416 },
        { status = 206, headers = { ["Content-Range"] = "bytes 10-9999/10000" }, body = content:sub(11) },
      }) do
        break_off(10000, function(_, count)
          return count == 2 and answer or nil
        end)
        mock:delivers()
        shell.remove_folder(mock.entry)
      end
    end)

    it("keeps its part, no error page and the branch's old commit for the next call", function()
      Mock.write(mock.entry .. "/refs/main", ("d1"):rep(20))
      break_off(10000, function()
        return { status = 503, body = "an error page" }
      end)
      mock:refuses("io", "cannot get model.safetensors from the hub: HTTP 503")
      assert.same({ ("d1"):rep(20), "" }, { shell.read(mock.entry .. "/refs/main"), mock:find("-name 'model*'") })
      mock.tamper = nil
      mock:delivers()
      assert.equal("bytes=4003-", ranges())
    end)
  end)

  describe("with wrong content", function()
    for name, pattern in pairs({ ["model.safetensors"] = WEIGHTS, ["tokenizer.json"] = "^GET .*tokenizer" }) do
      it(("leaves nothing of %s in the cache"):format(name), function()
        mock:change(pattern, damage)
        local etag = Mock.etag(mock.files[name], name)
        mock:refuses("io", ("%s arrived without the hash %s"):format(name, etag))
        assert.equal("", mock:find(("'(' -name %s -o -name '%s*' ')'"):format(name, etag)))
        mock:change(pattern, damage, 1)
        mock:delivers()
      end)
    end

    it("never builds on another program's partial file, and leaves it alone", function()
      Mock.write(blob .. ".incomplete", ("\0"):rep(5000))
      mock:delivers()
      assert.same({ "all", 5000 }, { ranges(), #shell.read(blob .. ".incomplete") })
    end)

    it("starts again if its own partial file is damaged", function()
      for size, expected in pairs({ [5000] = "bytes=5000- all", [10000] = "all", [10001] = "all" }) do
        Mock.write(blob .. ".tycho.incomplete", ("\0"):rep(size))
        mock:delivers()
        assert.equal(expected, ranges())
        shell.remove_folder(mock.entry)
      end
    end)

    it("replaces a damaged blob, rather than link to it", function()
      Mock.write(blob, ("\0"):rep(10000))
      mock:delivers()
    end)

    it("is told by its size alone if a mirror's ETag is no hash, and a plain SHA-1 passes", function()
      for _, etag in ipairs({ "5f3a-22", shell.output([[printf '{"model": {}}' | sha1sum]]):match("%x+") }) do
        mock:change("tokenizer%.json", function(response)
          response.headers.ETag = '"' .. etag .. '"'
        end)
        mock:delivers()
        shell.remove_folder(mock.entry)
      end
    end)
  end)
end)

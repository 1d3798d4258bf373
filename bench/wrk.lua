-- Arguments: a file of paths, the method, and for writes a file with the body and the status that means "stored".
-- Requests are built before the clock starts. Reads go round their list; a write never uses a path twice.

local thread
function setup(only) thread = only end

function init(args)
  local method, heads, at = args[2], {}, 0
  local body = args[3] and assert(io.open(args[3], "rb")):read("*a")
  local rest = " HTTP/1.1\r\n"
  for name, value in pairs(wrk.headers) do rest = rest .. name .. ": " .. value .. "\r\n" end
  if body then rest = rest .. "Content-Length: " .. #body .. "\r\n" end
  for path in io.lines(args[1]) do heads[#heads + 1] = method .. " " .. path .. rest .. "\r\n" end
  local count = #heads
  wrong, exhausted = 0, 0

  if body then
    local stored = tonumber(args[4])
    -- The body is joined on late, or the list would take gigabytes.
    request = function()
      if at < count then at = at + 1 else exhausted = 1; wrk.thread:stop() end
      return heads[at] .. body
    end
    response = function(status) if status ~= stored then wrong = wrong + 1 end end
  else
    -- No response hook: it would copy every body into Lua. wrk itself counts each status from 400 up.
    request = function() at = at % count + 1; return heads[at] end
  end
  collectgarbage()
  cpu_before = os.clock()
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"answers":%d,"bytes":%.0f,"seconds":%f,"p99_ms":%f,"cpu_s":%f,"bad_status":%d,"bad_socket":%d,"exhausted":%d}',
    summary.requests, summary.bytes, summary.duration / 1e6, latency:percentile(99) / 1e3,
    os.clock() - thread:get("cpu_before"), math.max(errors.status, thread:get("wrong")),
    errors.connect + errors.read + errors.write + errors.timeout, thread:get("exhausted")))
end

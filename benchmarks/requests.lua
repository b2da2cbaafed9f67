-- wrk script: asks for random parcels, each with its owner's token, and checks every response.
-- Its argument is a Lua file, written by wrk.py, that returns the plan.

local plan, threads = nil, {}
sent, wrong, first_wrong = 0, 0, nil -- global, so that done() can read them from the thread

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  plan = dofile(args[1])
  plan.tokens = {}
  for token in io.lines(plan.token_file) do
    table.insert(plan.tokens, token)
  end
  math.randomseed(plan.seed)
end

-- libuv accepts one connection for each turn of its loop, so a server that is already busy would keep the
-- last ones waiting, and that wait would be a slow server's p99. Let it accept them all first.
local delays = 0
function delay()
  delays = delays + 1
  return delays <= plan.connections and plan.head_start_ms or 0
end

function request()
  -- Token n, counted from 0, is that of customer n % customers, who owns each parcel with that remainder.
  local parcel, token
  if plan.use_tokens_once then
    token = sent % #plan.tokens
    local customer = token % plan.customers
    parcel = customer + plan.customers * math.random(0, math.floor((plan.parcels - 1 - customer) / plan.customers))
  else
    parcel = math.random(0, plan.parcels - 1)
    token = parcel % plan.customers % #plan.tokens
  end
  sent = sent + 1
  return plan.opening .. plan.tokens[token + 1] .. table.concat(plan.pieces, plan.parcel_format:format(parcel))
end

local function is_good(status, body)
  if status ~= 200 or not body:find(plan.must_hold, 1, true) then
    return false
  end
  for _, text in ipairs(plan.must_lack) do
    if body:find(text, 1, true) then
      return false
    end
  end
  return true
end

function response(status, headers, body)
  if not is_good(status, body or "") then
    wrong = wrong + 1
    first_wrong = first_wrong or status .. " " .. (body or ""):sub(1, 400)
  end
end

function done(summary, latency)
  local thread, errors = threads[1], summary.errors
  io.stderr:write(thread:get("first_wrong") or "")
  print(string.format(
    '{"sent":%d,"answered":%d,"wrong":%d,"lost":%d,"bytes":%d,"duration_us":%d,"p50_us":%d,"p99_us":%d}',
    thread:get("sent"), summary.requests, thread:get("wrong"),
    errors.connect + errors.read + errors.write + errors.timeout,
    summary.bytes, summary.duration, latency:percentile(50), latency:percentile(99)
  ))
end

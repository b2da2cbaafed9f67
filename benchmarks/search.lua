-- wrk script: sends the requests in a file, by turns, and counts the responses that are errors.

local requests, turn, threads = {}, 0, {}
wrong = 0 -- global, so that done() can read it from the thread

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  for request in io.open(args[1], "rb"):read("*a"):gmatch("[^\f]+") do
    table.insert(requests, request)
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status, headers, body)
  if status ~= 200 or not body:find('"isError":false', 1, true) then
    wrong = wrong + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("%d %d", failed, latency:percentile(99)))
end

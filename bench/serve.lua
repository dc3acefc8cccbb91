-- The requests of serve.py, for wrk. Its arguments are the token, a flow or "health", and the number of customers.

local countries = { "NL", "BE", "DE", "FR", "ES", "IT", "PL", "SE" }
local segments = { "student", "family", "premium", "senior", "business" }
local customer = '{"CustomerID":"C%d","Age":%d,"Income":%d,"Country":"%s","Segment":"%s","Tenure":%d}'

local function call(flow, body)
  return wrk.format("POST", "/rules/bench/dev/" .. flow, nil, body)
end

local function decision(flow, customers)
  local pick = math.random
  local id, age, income = pick(customers) - 1, pick(18, 80), pick(10000, 120000)
  return call(flow, customer:format(id, age, income, countries[pick(#countries)], segments[pick(#segments)], pick(30)))
end

function init(args)
  local token, flow, customers = args[1], args[2], tonumber(args[3])
  wrk.headers["Authorization"] = "Bearer " .. token
  if flow == "DecideAndStore" then
    local unanswered = {}
    request = function()
      local id = table.remove(unanswered)
      if not id then
        return decision(flow, customers)
      end
      return call("Respond", ('{"InteractionID":"%s","Clicked":%d}'):format(id, math.random(10)))
    end
    response = function(_, _, body)
      unanswered[#unanswered + 1] = body:match('"InteractionID":"([^"]+)"')
    end
  else
    -- Made beforehand, so that wrk spends as much on one route as on the other.
    local requests, sent = {}, 0
    for index = 1, 1000 do
      requests[index] = flow == "health" and wrk.format("GET", "/health") or decision(flow, customers)
    end
    request = function()
      sent = sent + 1
      return requests[sent % #requests + 1]
    end
  end
end

-- wrk asks once, before it starts, whether there is a function for requests.
function request()
  return wrk.format("GET", "/health")
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests, summary.duration, latency:percentile(99), failed)
end

// Each change to a run is one script, so that it happens whole and only under the right conditions.
// A connection that breaks sends its last commands again, so each of them may run twice.
// storage/README.md describes the keys.

/** How often a run may lose its worker with no step finished between. Where workers die often, three is mere bad luck. */
export const mostCrashes = 5;
/** And with no action or node finished. One whose prompt changes each time finishes a new call before each crash. */
export const mostRestarts = 10;

const prelude = `
local call = redis.call
local run, journal, snapshot, events, answers, lock = unpack(KEYS)
local now = call("TIME")
now = now[1] * 1000 + math.floor(now[2] / 1000)
local function get(field) return call("HGET", run, field) end
local function set(...) call("HSET", run, "updated", now, ...) end
local function tell() call("PUBLISH", run, "") end
local function holds(token) return call("GET", lock) == token end
local function isOwned() return get("owner") and call("GET", get("ownerLock")) == get("owner") end
local function keepFor(key, time) if call("PTTL", key) < time then call("PEXPIRE", key, time) end end
local function stop(reason, keep)
  set("state", "stopped", "reason", reason, "crashes", 0, "restarts", 0)
  call("HDEL", run, "cancel")
  for index = 1, 5 do if tonumber(keep) > 0 then call("PEXPIRE", KEYS[index], keep) end end
end
`;
/** For a worker's scripts, whose first argument is its token. */
const fenced = `if not holds(ARGV[1]) then return "lost" end\n`;
const owned = `${fenced}if get("owner") ~= ARGV[1] then return "lost" end\n`;

const ofRuns = {
  // The store.
  read: `
    return { get("revision") or "0", isOwned() and get("owner") or "", get("id") or "", get("version") or "",
      ARGV[2] == "whole" and call("GET", snapshot) or "", call("LLEN", journal), call("LRANGE", journal, ARGV[1], -1) }`,
  open: `${fenced}
    local token, revision, id, version = unpack(ARGV)
    if get("owner") ~= token then
      if isOwned() then return "owned" end
      if revision == "" and call("EXISTS", snapshot) == 1 then return "taken" end
      if revision ~= "" and revision ~= get("revision") then return "changed" end
    end
    set("owner", token, "ownerLock", lock, "id", id, "version", version)
    return call("HINCRBY", run, "revision", 1)`,
  append: `${owned}
    local length, first = call("LLEN", journal), tonumber(ARGV[2])
    if length < first then return "short" end
    for index = 3 + length - first, #ARGV do call("RPUSH", journal, ARGV[index]) end`,
  saveSnapshot: `${owned} call("SET", snapshot, ARGV[2])`,
  close: `${fenced} if get("owner") == ARGV[1] then call("HDEL", run, "owner", "ownerLock") end`,

  // A worker.
  claim: `${fenced}
    local state = get("state")
    if state == "waiting" then return state end
    if state ~= "queued" and state ~= "running" then return "over" end
    if state == "running" and get("shift") ~= ARGV[2] then
      call("HINCRBY", run, "crashes", 1)
      call("HINCRBY", run, "restarts", 1)
    end
    if ARGV[3] ~= "lastTry" and (get("crashes") == "${mostCrashes - 1}" or get("restarts") == "${mostRestarts - 1}") then
      set("state", "queued")
      return "suspect"
    end
    set("state", "running", "shift", ARGV[2])
    tell()
    return call("HGETALL", run)`,
  report: `${fenced}
    if ARGV[2] ~= "" and get("batch") ~= ARGV[3] then
      call("XADD", events, "MAXLEN", "~", 1000, "*", "events", ARGV[2])
      set("batch", ARGV[3])
    end
    if #ARGV > 3 then set(unpack(ARGV, 4)) end
    if ARGV[2] ~= "" or #ARGV > 3 then tell() end
    return get("cancel") and "cancel"`,
  release: `${fenced}
    local _, reason, keep, open, unanswered = unpack(ARGV)
    if get("state") ~= "running" then return get("state") end
    open = cjson.decode(open)
    for _, id in ipairs(open and call("HKEYS", answers) or {}) do if not open[id] then call("HDEL", answers, id) end end
    for _, id in ipairs(cjson.decode(unanswered)) do
      if reason == "waiting" and call("HEXISTS", answers, id) == 1 then reason = "" end
    end
    if reason ~= "" and reason ~= "waiting" then stop(reason, keep)
    elseif get("cancel") then stop("aborted", keep)
    elseif reason == "waiting" then set("state", "waiting", "reason", reason, "crashes", 0, "restarts", 0)
    else set("state", "queued") end
    tell()
    return get("state")`,

  // A client.
  submit: `if call("EXISTS", run) == 0 then set("state", "queued", "submitted", now, unpack(ARGV)) end`,
  status: `return { call("HGETALL", run), call("HKEYS", answers), call("EXISTS", lock) }`,
  answer: `
    local state = get("state")
    if not state or state == "stopped" then return "over" end
    if (call("HGET", answers, ARGV[1]) or ARGV[2]) ~= ARGV[2] then return "answered" end
    call("HSET", answers, ARGV[1], ARGV[2])
    if state == "waiting" then set("state", "queued") end
    tell()`,
  cancel: `
    local state = get("state")
    if not state or state == "stopped" then return end
    if state == "running" and call("EXISTS", lock) == 1 then return set("cancel", 1) end
    stop("aborted", ARGV[1])
    tell()`,
  resume: `
    if get("state") ~= "stopped" then return end
    for index = 1, 5 do call("PERSIST", KEYS[index]) end
    call("HDEL", run, "outcome")
    set("state", "queued", "settings", ARGV[1], "isFresh", 1)
    tell()`,
};

const ofGates = {
  enter: `
    local pace, holders = KEYS[1], KEYS[2]
    local holder, lease, spacing, concurrency = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
    if call("GET", KEYS[3]) ~= ARGV[5] then return "lost" end
    local wait = (call("GET", pace) or 0) - now
    if wait > 0 then return math.ceil(wait) end
    if concurrency > 0 then
      call("ZREMRANGEBYSCORE", holders, "-inf", now)
      if not call("ZSCORE", holders, holder) and call("ZCARD", holders) >= concurrency then return 20 end
      call("ZADD", holders, now + lease, holder)
      keepFor(holders, lease)
    end
    if spacing > 0 then call("SET", pace, now + spacing, "PX", math.ceil(spacing) + 1) end
    return 0`,
  stay: `call("ZADD", KEYS[2], "XX", now + ARGV[2], ARGV[1]) keepFor(KEYS[2], tonumber(ARGV[2]))`,
  leave: `call("ZREM", KEYS[2], ARGV[1])`,
  holdOff: `if (call("GET", KEYS[1]) or 0) - now < tonumber(ARGV[1]) then call("SET", KEYS[1], now + ARGV[1], "PX", ARGV[1]) end`,
};

export type RunScript = keyof typeof ofRuns;
export type GateScript = keyof typeof ofGates;

export const scripts = Object.entries({ ...ofRuns, ...ofGates }).map(([name, body]) => ({ name, lua: prelude + body }));

// Each change to a run is one script, so that it is atomic with its checks.
// After a broken connection the last commands are resent, so every script must be idempotent.
// storage/README.md describes the keys.
//
// BullMQ only decides which worker gets a run next. The right to write is the run's lease, a key that does not expire.
// A worker holds it until another takes it over. Nobody can do that while Valkey is down, so an outage loses no lease.

/** How often a run may lose its worker without finishing a step. Where workers die often, three can be chance. */
export const maxCrashes = 5;
/** The same, without finishing an action or node. If its prompt changes each time, a run finishes a call before each crash. */
export const maxRestarts = 10;

/** How long a worker waits between two attempts to take a silent worker's run, in milliseconds. */
export const claimInterval = 250;
/** The last part of a lock, which elapses only while Valkey accepts writes. After an outage, a worker has this long to reconnect. */
export const gracePeriod = (lock: number): number => Math.ceil(Math.min(lock / 2, 3000));

const prelude = `
local call = redis.call
local run, journal, snapshot, events, answers, lease = unpack(KEYS)
local now = call("TIME")
now = now[1] * 1000 + math.floor(now[2] / 1000)
local function get(field) return call("HGET", run, field) end
local function set(...) call("HSET", run, "updated", now, ...) end
local function notify() call("PUBLISH", run, "") end
local function holds(token) return call("GET", lease) == token end
local function isLeased() return get("state") == "running" and call("EXISTS", lease) == 1 end
local function leaseLeft() return isLeased() and get("heard") + get("lock") - now or 0 end
local function isOwned() return get("owner") and call("GET", get("ownerLock")) == get("owner") end
local function keepFor(key, time) if call("PTTL", key) < time then call("PEXPIRE", key, time) end end
local function stop(reason, keep)
  set("state", "stopped", "reason", reason, "crashes", 0, "restarts", 0)
  call("HDEL", run, "cancel")
  call("DEL", lease)
  for index = 1, 5 do if tonumber(keep) > 0 then call("PEXPIRE", KEYS[index], keep) end end
end
`;
/** For a worker's scripts, whose first argument is its token. */
const fenced = `if not holds(ARGV[1]) then return "lost" end\n`;
const owned = `${fenced}if get("owner") ~= ARGV[1] then return "lost" end\n`;

const runScripts = {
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
    set("owner", token, "ownerLock", lease, "id", id, "version", version)
    return call("HINCRBY", run, "revision", 1)`,
  append: `${owned}
    local length, first = call("LLEN", journal), tonumber(ARGV[2])
    if length < first then return call("EXISTS", snapshot) == 1 and length or "short" end
    for index = 3 + length - first, #ARGV do call("RPUSH", journal, ARGV[index]) end`,
  saveSnapshot: `${owned} call("SET", snapshot, ARGV[2])`,
  close: `${fenced} if get("owner") == ARGV[1] then call("HDEL", run, "owner", "ownerLock") end`,
  delete: `
    if isOwned() or get("state") == "queued" or get("state") == "running" then return "owned" end
    if call("EXISTS", run) == 0 or (ARGV[1] ~= "" and tonumber(get("updated")) >= tonumber(ARGV[1])) then return 0 end
    call("DEL", run, journal, snapshot, events, answers)
    notify()
    return 1`,

  // A worker.
  claim: `
    local token, lock, grace, attempt = unpack(ARGV)
    local state = get("state")
    if state == "waiting" then return state end
    if state ~= "queued" and state ~= "running" then return "over" end
    if holds(token) then return call("HGETALL", run) end
    if isLeased() then
      local required = tonumber(get("grace"))
      if leaseLeft() > required then return "busy" end
      -- Attempts are counted instead of time, since none gets through in an outage.
      if (call("HINCRBY", run, "claims", 1) - 1) * ${claimInterval} < required then return "silent" end
    end
    if state == "running" then
      call("HINCRBY", run, "crashes", 1)
      call("HINCRBY", run, "restarts", 1)
    end
    if attempt ~= "last" and (get("crashes") == "${maxCrashes - 1}" or get("restarts") == "${maxRestarts - 1}") then
      set("state", "queued")
      call("DEL", lease)
      return "suspect"
    end
    set("state", "running", "shift", token, "lock", lock, "grace", grace, "heard", now, "claims", 0)
    call("SET", lease, token)
    notify()
    return call("HGETALL", run)`,
  report: `${fenced}
    call("HSET", run, "heard", now, "claims", 0)
    if ARGV[2] ~= "" and get("batch") ~= ARGV[3] then
      call("XADD", events, "MAXLEN", "~", 1000, "*", "events", ARGV[2])
      set("batch", ARGV[3])
    end
    if #ARGV > 3 then set(unpack(ARGV, 4)) end
    if ARGV[2] ~= "" or #ARGV > 3 then notify() end
    return get("cancel") and "cancel"`,
  takeAnswer: `${fenced}
    local found = call("HMGET", answers, ARGV[2], ARGV[2] .. ":isJson")
    if found[1] then call("HSET", answers, ARGV[2] .. ":isTaken", 1) end
    return found`,
  giveUp: `${fenced} call("DEL", lease)`,
  release: `
    local token, reason, keep, open, unanswered = unpack(ARGV)
    if not holds(token) then return get("shift") == token and get("state") or "lost" end
    call("DEL", lease)
    open = cjson.decode(open)
    for _, id in ipairs(open and call("HKEYS", answers) or {}) do
      if not open[id] and not id:find(":") then
        if call("HEXISTS", answers, id .. ":isTaken") == 0 then set("unused", (get("unused") or "") .. id .. " ") end
        call("HDEL", answers, id, id .. ":isJson", id .. ":isTaken")
      end
    end
    for _, id in ipairs(cjson.decode(unanswered)) do
      if reason == "waiting" and call("HEXISTS", answers, id) == 1 then reason = "" end
    end
    if reason ~= "" and reason ~= "waiting" then stop(reason, keep)
    elseif get("cancel") then stop("aborted", keep)
    elseif reason == "waiting" then set("state", "waiting", "reason", reason, "crashes", 0, "restarts", 0)
    else set("state", "queued") end
    notify()
    return get("state")`,

  // A client.
  submit: `
    if call("EXISTS", run) == 0 then set("state", "queued", "submitted", now, unpack(ARGV)) end
    return call("HGETALL", run)`,
  status: `return { call("HGETALL", run), call("HKEYS", answers), leaseLeft() }`,
  answer: `
    local id, text, isJson = ARGV[1], ARGV[2], ARGV[3] == "1" and "1"
    local given = call("HMGET", answers, id, id .. ":isJson")
    if given[1] then return (given[1] ~= text or given[2] ~= isJson) and "answered" end
    if not (get("questions") or ""):find('"id":"' .. id .. '"', 1, true) then return "gone" end
    local state = get("state")
    if state == "stopped" then return "over" end
    call("HSET", answers, id, text)
    if isJson then call("HSET", answers, id .. ":isJson", isJson) end
    if state == "waiting" then set("state", "queued") end
    notify()`,
  cancel: `
    local state = get("state")
    if not state or state == "stopped" then return end
    if leaseLeft() > 0 then return set("cancel", 1) end
    stop("aborted", ARGV[1])
    notify()`,
  resume: `
    if get("state") ~= "stopped" then return get("settings") ~= ARGV[1] and "resumed" end
    for index = 1, 5 do call("PERSIST", KEYS[index]) end
    call("HDEL", run, "outcome")
    set("state", "queued", "settings", ARGV[1], "isFresh", 1)
    notify()`,
};

const limiterScripts = {
  enter: `
    local nextStart, holders = KEYS[1], KEYS[2]
    local holder, time, spacing, concurrency = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
    if call("GET", KEYS[3]) ~= ARGV[5] then return "lost" end
    local wait = (call("GET", nextStart) or 0) - now
    if wait > 0 then return math.ceil(wait) end
    if concurrency > 0 then
      call("ZREMRANGEBYSCORE", holders, "-inf", now)
      if not call("ZSCORE", holders, holder) and call("ZCARD", holders) >= concurrency then return 20 end
      call("ZADD", holders, now + time, holder)
      keepFor(holders, time)
    end
    if spacing > 0 then call("SET", nextStart, now + spacing, "PX", math.ceil(spacing) + 1) end
    return 0`,
  renew: `call("ZADD", KEYS[2], "XX", now + ARGV[2], ARGV[1]) keepFor(KEYS[2], tonumber(ARGV[2]))`,
  leave: `call("ZREM", KEYS[2], ARGV[1])`,
  holdOff: `if (call("GET", KEYS[1]) or 0) - now < tonumber(ARGV[1]) then call("SET", KEYS[1], now + ARGV[1], "PX", ARGV[1]) end`,
};

export type RunScript = keyof typeof runScripts;
export type LimiterScript = keyof typeof limiterScripts;

export const scripts = Object.entries({ ...runScripts, ...limiterScripts }).map(([name, body]) => ({
  name,
  lua: prelude + body,
}));

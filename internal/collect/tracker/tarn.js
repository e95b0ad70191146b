// Tarn's browser tracker. It sends nothing until the server has said that this browser has not opted out.
(() => {
  "use strict";

  /** @typedef {Record<string, unknown>} Fields */
  /** @typedef {Fields & {anonymousId?: string}} Message */
  /** @typedef {{id: string | null, token: string | null, opted_out: boolean}} Answer */
  /**
   * What the tabs of an origin share.
   * @typedef {object} State
   * @property {string} [id] the anonymous id
   * @property {string} [token] that id, signed by the server
   * @property {string} [user]
   * @property {boolean} [renew] the id is spent, and the server has yet to give another
   * @property {"asked" | "stored"} [optOut]
   * @property {Message[]} [unsent] what earlier pages could not send
   */
  /** @typedef {[method: string, args: unknown[], time: number]} Call */

  // Browsers allow 64 KiB for all the requests that outlive a page. The second limit is the collector's.
  const BATCH_BYTES = 30_000, MESSAGE_BYTES = 32_768;
  const MOST_WAITING = 1000, GATHER_MS = 500, LONGEST_PAUSE_MS = 60_000, TIMEOUT_MS = 15_000;

  const page = /** @type {{tarn?: {queue?: Call[], loaded?: boolean}}} */ (window);
  const script = /** @type {HTMLScriptElement} */ (document.currentScript);
  const writeKey = script.dataset.key;
  if (page.tarn?.loaded) return;
  if (!writeKey) return console.error("tarn: the script tag needs a write key in data-key");
  const routes = new URL("v1/", script.dataset.host?.replace(/\/*$/, "/") ?? script.src).href;
  const storageKey = `tarn ${routes}`, unsentKey = `${storageKey} ${writeKey}`;

  /** @type {Message[]} */
  let waiting = [];
  let refused = "globalPrivacyControl" in navigator && navigator.globalPrivacyControl === true;
  let allowed = false, failures = 0, lastTime = 0, timer = 0;
  let working = Promise.resolve(true);

  /** @type {Map<string, State>} What the browser would not store. */
  const memory = new Map();

  /** @returns {State} */
  function load(key = storageKey) {
    try {
      return memory.get(key) ?? JSON.parse(localStorage.getItem(key) ?? "{}") ?? {};
    } catch {
      return {};
    }
  }

  /** @param {State} change */
  function save(change, key = storageKey) {
    const state = {...load(key), ...change};
    try {
      localStorage.setItem(key, JSON.stringify(state));
      memory.delete(key);
    } catch {
      memory.set(key, state);
    }
  }

  const stopped = () => refused || Boolean(load().optOut);
  const randomID = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (b) => b.toString(16).padStart(2, "0")).join("");
  const bytes = (/** @type {unknown} */ value) => new TextEncoder().encode(JSON.stringify(value)).length;

  /** @param {string | undefined} id is given to the messages that were made without one */
  function stamp(id) {
    for (const message of waiting) message.anonymousId ??= id;
  }

  /** @type {(type: string, fields: Fields, time: number) => void} */
  function enqueue(type, fields, time) {
    if (stopped()) return;
    const {id, user, renew} = load();
    // No two calls have the same time, so sequences and latest traits keep their order.
    lastTime = Math.max(time, lastTime + 1);
    const message = {
      type, messageId: randomID(), timestamp: new Date(lastTime).toISOString(), userId: user, anonymousId: renew ? undefined : id, ...fields,
      context: {
        library: {name: "tarn.js"}, locale: navigator.language,
        page: {url: location.href, path: location.pathname, title: document.title, referrer: document.referrer},
      },
    };
    if (bytes(message) > MESSAGE_BYTES - 100) throw new Error("the event is over 32 KB");
    if (waiting.length >= MOST_WAITING) throw new Error(`${MOST_WAITING} events are waiting already`);
    waiting.push(JSON.parse(JSON.stringify(message))); // the caller may change its objects
    schedule(GATHER_MS);
  }

  /** @returns {Message[]} the first messages that are ready and fit in a request */
  function nextBatch() {
    let size = 0;
    const end = waiting.findIndex((message, i) => !message.anonymousId || ((size += bytes(message)) > BATCH_BYTES && i > 0));
    return waiting.slice(0, end < 0 ? undefined : end);
  }

  /** @param {Message[]} batch */
  const bodyOf = (batch) => JSON.stringify({writeKey, sentAt: new Date().toISOString(), batch});

  /** @type {(some: Message[], all: Message[]) => Message[]} */
  function without(some, all) {
    const ids = new Set(some.map((message) => message.messageId));
    return all.filter((message) => !ids.has(message.messageId));
  }

  /** @param {Message[]} batch */
  function remove(batch) {
    const {unsent} = load(unsentKey);
    waiting = without(batch, waiting);
    if (unsent) save({unsent: without(batch, unsent)}, unsentKey);
  }

  /** @type {(route: string, init: RequestInit) => Promise<Response>} */
  const request = (route, init) => fetch(routes + route, {signal: AbortSignal.timeout?.(TIMEOUT_MS), ...init});

  /** @type {(route: string, method: string) => Promise<Answer>} */
  async function askAsThisBrowser(route, method) {
    const {token} = load();
    const response = await request(route, {method, credentials: "include", headers: token ? {"Tarn-Token": token} : {}});
    if (!response.ok) throw new Error(`status ${response.status}`);
    return response.json();
  }

  async function fetchID() {
    const before = load(), {id, token, opted_out} = await askAsThisBrowser(before.renew ? "id?new" : "id", "GET"), now = load();
    if (!id || !token) {
      refused = true; // by Global Privacy Control, which may be off next time
    } else if (opted_out) {
      save({id, token, optOut: "stored", user: undefined, renew: undefined});
    } else if (now.token === before.token && now.renew === before.renew) { // else another tab or a reset came first
      save({id, token, renew: undefined});
    }
    allowed = true;
  }

  async function work() {
    if (!refused && load().optOut !== "stored" && !(load().optOut && load().token) && !allowed) await fetchID();
    if (load().optOut === "asked" && (load().token || !refused)) {
      if (!load().token) await fetchID();
      await askAsThisBrowser("opt-out", "POST");
      save({optOut: "stored"});
    }
    while (!stopped() && (waiting.length > 0 || load().renew)) {
      if (load().renew || !load().id) {
        await fetchID();
        continue;
      }
      stamp(load().id);
      const batch = nextBatch(), {ok, status} = await request("batch", {method: "POST", credentials: "omit", body: bodyOf(batch)});
      if (status === 408 || status === 429 || status >= 500) throw new Error(`status ${status}`);
      if (!ok) console.error(`tarn: ${batch.length} events were refused with status ${status}`);
      remove(batch);
    }
  }

  /** @returns {Promise<boolean>} whether all is done; if not, it is tried again later */
  function flush() {
    clearTimeout(timer);
    timer = 0;
    return (working = working.then(work).then(() => {
      failures = 0;
      return true;
    }, () => {
      clearTimeout(timer);
      timer = setTimeout(flush, Math.min(1000 * 2 ** failures++, LONGEST_PAUSE_MS) * (1 + Math.random() / 2));
      return false;
    }));
  }

  /** @param {number} delay */
  function schedule(delay) {
    timer ||= setTimeout(flush, delay);
  }

  // A beacon is never answered, so it is trusted only while requests succeed. The rest is left for the next page.
  // A message that is sent twice has one id, and counts once.
  function leave() {
    if (stopped()) return;
    for (let batch; allowed && failures === 0 && navigator.onLine && (batch = nextBatch()).length > 0; remove(batch)) {
      if (!navigator.sendBeacon(routes + "batch", bodyOf(batch))) break;
    }
    if (waiting.length > 0) save({unsent: [...without(waiting, load(unsentKey).unsent ?? []), ...waiting].slice(0, MOST_WAITING)}, unsentKey);
  }

  function takeUnsent() {
    const {unsent} = load(unsentKey);
    if (unsent) save({unsent: undefined}, unsentKey);
    return unsent ?? [];
  }

  /** The next person at this browser gets another anonymous id. */
  function reset() {
    if (stopped()) return;
    const {id, renew} = load(), spent = (renew ? undefined : id) ?? randomID();
    stamp(spent);
    const {unsent} = load(unsentKey);
    if (unsent) save({unsent: unsent.map((message) => ({anonymousId: spent, ...message}))}, unsentKey);
    save({user: undefined, renew: true});
    schedule(0);
  }

  /** @param {unknown} id */
  function asID(id) {
    if ((typeof id !== "string" && typeof id !== "number") || id === "") throw new Error("a user id is a text or a number");
    return String(id);
  }

  /** @type {Record<string, (time: number, ...args: unknown[]) => unknown>} */
  const methods = {
    track(time, event, properties) {
      if (typeof event !== "string" || !event) throw new Error("the event needs a name");
      enqueue("track", {event, properties}, time);
    },
    page(time, name, properties) {
      enqueue("page", typeof name === "string" ? {name, properties} : {properties: properties ?? name}, time);
    },
    identify(time, user, traits) {
      if (typeof user === "object" || user === undefined) return enqueue("identify", {traits: traits ?? user}, time);
      const id = asID(user), before = load().user;
      if (before && before !== id) reset();
      if (!stopped()) save({user: id});
      enqueue("identify", {traits}, time);
    },
    alias(time, user, previous) {
      enqueue("alias", {userId: asID(user), previousId: previous === undefined ? undefined : asID(previous)}, time);
    },
    reset,
    flush,
    optOut() {
      save({optOut: load().optOut ?? "asked", user: undefined, renew: undefined});
      waiting = [];
      takeUnsent();
      return flush();
    },
    optedOut: stopped,
  };

  /** @type {(...call: Call) => unknown} A mistake in a call must not break the page. */
  function run(method, args, time) {
    try {
      return methods[method](time, ...args);
    } catch (error) {
      return console.error(`tarn.${method}:`, error);
    }
  }

  const tarn = (page.tarn ??= {}), early = tarn.queue?.splice(0) ?? [];
  for (const method of Object.keys(methods)) {
    Object.assign(tarn, {[method]: (/** @type {unknown[]} */ ...args) => run(method, args, Date.now())});
  }
  tarn.loaded = true;
  waiting = takeUnsent();
  for (const call of early) run(...call);
  addEventListener("pagehide", leave);
  addEventListener("online", flush);
  document.addEventListener("visibilitychange", () => document.hidden && leave());
  flush();
})();

// One connection to the daemon for all of a browser's tabs. stream.py is its other end.
//
// The tab that holds a Web Lock has the socket, and passes on what comes by a BroadcastChannel.
// When it closes, the lock goes to the next tab. When it is frozen, another tab steals the lock.

import { api, pause } from "./requests.js";

const LOCK = "byline-stream";
const SILENCE = 4000; // The daemon sends a beat each second.

const tab = crypto.getRandomValues(new Uint32Array(3)).join("-");
// Without locks, each tab has a socket of its own.
const channel = navigator.locks && new BroadcastChannel(LOCK);
const statusListeners = new Set();
let conversation = null;
let status = null;
let lastHeard = Date.now();
let leader = null; // Set while this tab leads.
let candidacy = null;
let hasStarted = false;

/** Calls `listener` whenever the unread count, the open questions or the sidebar change. */
export function onStatus(listener) {
  statusListeners.add(listener);
  if (status) listener(status);
}

/**
 * Follows a conversation while this tab is on a screen, which counts as looking at it.
 * `show` is given each update. `trouble` is given words, `true` for a lost connection, or `false`.
 * Called again, it has the pieces since `from()` sent afresh.
 */
export function followConversation({ session, from, show, trouble }) {
  conversation = { session, from, show, trouble };
  announce();
}

function announce(isShown = !document.hidden) {
  if (!hasStarted) return;
  const session = isShown ? conversation?.session : null;
  post({ wish: { tab, session, from: session ? Number(conversation.from()) : 0 } });
}

function post(message) {
  channel?.postMessage(message);
  take(message);
}

function take(message) {
  if (message.wish) return leader?.pass(message.wish);
  lastHeard = Date.now();
  if (message.opened) announce();
  if (message.status) {
    status = message.status;
    statusListeners.forEach((listener) => listener(status));
  }
  if (message.offline) conversation?.trouble(message.offline);
  if (message.tab !== tab) return;
  conversation.trouble(message.problem ?? false);
  if (message.pieces) conversation.show(message);
}

class Leader {
  #socket;
  #status;
  #heard = Date.now();
  #isOver = false;
  #tabs = new Set([tab]);

  constructor() {
    this.#connect();
  }

  pass(wish) {
    if (this.#socket.readyState !== WebSocket.OPEN) return; // Every tab says it again when it opens.
    this.#socket.send(JSON.stringify(wish));
    if (this.#tabs.has(wish.tab)) return;
    this.#tabs.add(wish.tab);
    if (this.#status) post({ status: this.#status });
    // A tab holds this lock for life, so it is granted even after a crash.
    navigator.locks.request(`${LOCK}-${wish.tab}`, () => {
      this.pass({ tab: wish.tab });
      this.#tabs.delete(wish.tab);
    });
  }

  /** After a sleep or a change of network, a socket can be dead without having closed. */
  checkSocket() {
    if (this.#socket.onclose && Date.now() - this.#heard > 4 * SILENCE) this.#reconnect();
  }

  end() {
    this.#isOver = true;
    this.#drop();
  }

  #connect() {
    const socket = (this.#socket = new WebSocket(`${location.origin.replace("http", "ws")}/stream`));
    this.#heard = Date.now();
    socket.onopen = () => post({ opened: true });
    socket.onclose = () => this.#reconnect();
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      this.#heard = Date.now();
      this.#status = message.status ?? this.#status;
      if (message.beat) socket.send("{}");
      post(message);
    };
  }

  #drop() {
    Object.assign(this.#socket, { onopen: null, onclose: null, onmessage: null }).close();
  }

  async #reconnect() {
    this.#drop();
    while (!this.#isOver) {
      await pause(1000);
      // A socket does not say why it failed.
      const refusal = await api("GET", "/approvals").then(() => null, (error) => error);
      if (this.#isOver) return;
      if (!refusal) return this.#connect();
      post({ offline: refusal.status === 401 ? refusal.message : true });
    }
  }
}

/** Leads when the lock is free, or at once with `steal`. Queues again if it is stolen in turn. */
function seekLead(steal = false) {
  resign();
  const own = (candidacy = new AbortController());
  const lead = () => {
    if (own.signal.aborted) return;
    leader = new Leader();
    return new Promise((release) => own.signal.addEventListener("abort", release));
  };
  if (!navigator.locks) return lead();
  navigator.locks.request(LOCK, steal ? { steal } : { signal: own.signal }, lead).catch((error) => {
    if (own.signal.aborted) return;
    if (error.name === "AbortError") seekLead();
    else lead(); // Locks are refused here, as when storage is blocked.
  });
}

function resign() {
  candidacy?.abort();
  leader?.end();
  leader = null;
}

function checkLeader() {
  if (leader) return leader.checkSocket();
  if (Date.now() - lastHeard < SILENCE) return;
  lastHeard = Date.now();
  seekLead(true);
}

function wake() {
  lastHeard = Date.now();
  seekLead();
  announce();
}

function start() {
  hasStarted = true;
  if (channel) channel.onmessage = ({ data }) => take(data);
  setInterval(checkLeader, 1000);
  wake();
}

document.addEventListener("visibilitychange", () => {
  announce();
  checkLeader();
});
document.addEventListener("freeze", resign);
document.addEventListener("resume", wake);
addEventListener("pagehide", () => {
  announce(false);
  resign();
});
addEventListener("pageshow", ({ persisted }) => persisted && wake());

// It holds its own lock before its first word, or the leader would take it for closed.
if (navigator.locks) navigator.locks.request(`${LOCK}-${tab}`, () => new Promise(() => start())).catch(start);
else start();

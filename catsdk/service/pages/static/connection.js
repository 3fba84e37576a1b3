// Talking to /v1/sitting. The service counts a repeated answer once, so sending again is safe.

const PATIENCE_SECONDS = 20;
const LONGEST_PAUSE_SECONDS = 15;

export class Connection {
  #secret;
  #onTrouble;
  #current = new AbortController();

  /** `onTrouble` gets "offline", "busy" or "down" after each failure, and null at the end. */
  constructor(secret, onTrouble) {
    this.#secret = secret;
    this.#onTrouble = onTrouble;
    addEventListener("online", () => this.retryNow());
  }

  retryNow = () => {};

  /**
   * Post to `action`, or without one ask where the test stands, until it is taken or refused.
   * Gives {status, body}, or null once a later exchange has made this one's reply stale.
   */
  async exchange(action, body) {
    this.#current.abort();
    const { signal } = (this.#current = new AbortController());
    for (let attempt = 1; ; attempt++) {
      const seconds = PATIENCE_SECONDS * attempt;
      const reply = await this.#request(action, body, seconds).catch(() => null);
      if (signal.aborted) return null;
      const trouble = troubleOf(reply);
      this.#onTrouble(trouble);
      if (!trouble) return reply;
      // At random, so that a room of examinees does not come back all at once.
      const pause = Math.min(2 ** (attempt - 1), LONGEST_PAUSE_SECONDS) * (1 - Math.random() / 2);
      await new Promise((resume) => {
        this.retryNow = resume;
        setTimeout(resume, 1000 * Math.max(pause, reply?.retryAfter || 0));
      });
      if (signal.aborted) return null;
    }
  }

  async #request(action, sent, seconds) {
    const reply = await fetch(action ? `v1/sitting/${action}` : "v1/sitting", {
      method: action ? "POST" : "GET",
      headers: { Authorization: `Bearer ${this.#secret}`, "Content-Type": "application/json" },
      body: JSON.stringify(sent),
      signal: AbortSignal.timeout(1000 * seconds),
    });
    const { status } = reply;
    // A body that is not JSON came from something in between, such as a Wi-Fi login page.
    const body = troubleOf(reply) ? null : await reply.json();
    return { status, body, retryAfter: Number(reply.headers.get("Retry-After")) };
  }
}

function troubleOf(reply) {
  if (!reply) return "offline";
  if (reply.status === 429) return "busy";
  return reply.status >= 500 ? "down" : null;
}

// Asks the server.
const PATIENCE_MS = 60000; // The server itself gives up on Tiled sooner, and says so.

export async function ask(what, parameters) {
  const pairs = Object.entries(parameters).flatMap(([key, value]) =>
    [value ?? []].flat().map((item) => [key, item]),
  );
  let response;
  try {
    response = await fetch(`api/${what}?${new URLSearchParams(pairs)}`, {
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
  } catch {
    throw new Error("No answer from phasewatch view, so this may be old. Trying again…");
  }
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  if (!error) throw new Error(`The server failed (HTTP ${response.status}); see its log.`);
  throw new Error(error[0].toUpperCase() + error.slice(1));
}

// A part of the page. It has one request under way at most, so that none pile up behind a fast
// scan or a dragged slider, and it asks again only when what it would ask for has changed.
// While it follows a scan it rests for `rest` times as long as it worked.
export class Part {
  done = "";
  busy = false;
  problem = "";
  restUntil = 0;

  constructor(what, rest, current, wanted, show) {
    Object.assign(this, { what, rest, current, wanted, show });
  }

  async update() {
    while (!this.busy && this.current().frames && this.done !== JSON.stringify(this.wanted())) {
      const view = this.current();
      const frames = view.frames;
      const parameters = this.wanted();
      const began = performance.now();
      this.busy = true;
      try {
        const answer = await ask(this.what, parameters);
        if (view === this.current()) await this.show(answer, parameters);
        this.done = view === this.current() ? JSON.stringify(parameters) : "";
        this.problem = "";
      } catch (error) {
        this.problem = error.message;
        return;
      } finally {
        this.busy = false;
        this.restUntil = performance.now() + this.rest * (performance.now() - began);
      }
      if (frames !== this.current().frames) return;
    }
  }

  reset() {
    Object.assign(this, { done: "", problem: "", restUntil: 0 });
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";

/**
 * Follows a collection on the API server itself, and measures it after every single change. It shares nothing with the
 * engines or the bridge. `objects` is empty while it has lost the server, so that the test frees nothing unobserved.
 */
export function outsideWatcher(api, path, measure, atEnd = onTestFinished) {
  const watcher = { objects: new Map(), peak: 0 };
  const stop = new AbortController();
  const { signal } = stop;
  const take = () => (watcher.peak = Math.max(watcher.peak, measure([...watcher.objects.values()])));

  async function follow() {
    const { body } = await api.send({ method: "GET", path, signal });
    watcher.objects = new Map(body.items.map((object) => [object.metadata.uid, object]));
    take();
    const query = { watch: "true", resourceVersion: body.metadata.resourceVersion };
    for await (const line of (await api.stream({ method: "GET", path, query, signal })).lines) {
      const { type, object } = JSON.parse(line);
      if (type === "ERROR") return;
      if (type === "DELETED") watcher.objects.delete(object.metadata.uid);
      else watcher.objects.set(object.metadata.uid, object);
      take();
    }
  }

  const following = (async () => {
    while (!signal.aborted) {
      await follow().catch(() => sleep(100));
      watcher.objects = new Map();
    }
  })();
  atEnd(() => (stop.abort(), following));
  return watcher;
}

import { readFileSync } from "node:fs";
import { connect } from "node:http2";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import { formatTime } from "#util/time.ts";

const QUIET_MS = 3000;

/** Plays the users and agents of one cluster. It shares no code with Tender's client, so that a floor stays put. */
export class Driver {
  #ownWrites = 0;
  #auth;
  #session;

  constructor(kubeconfig) {
    const { clusters, users } = parse(readFileSync(kubeconfig, "utf8"));
    const { server, "certificate-authority-data": ca } = clusters[0].cluster;
    this.#auth = { authorization: `Bearer ${users[0].user.token}` };
    this.#session = connect(server, { ca: Buffer.from(ca, "base64") });
  }

  close() {
    this.#session.destroy();
  }

  async call(method, path, body?) {
    const patchType = path.includes("fieldManager=") ? "application/apply-patch+yaml" : "application/merge-patch+json";
    const type = method === "PATCH" ? patchType : "application/json";
    const request = this.#session.request({ ":method": method, ":path": path, "content-type": type, ...this.#auth });
    let status;
    request.on("response", (headers) => (status = headers[":status"]));
    const reply = await text(request.end(body && JSON.stringify(body)));
    if (method !== "GET") this.#ownWrites++;
    if (status === 429) return sleep(200).then(() => this.call(method, path, body));
    if (status >= 300)
      throw Object.assign(new Error(`${method} ${path}: ${status} ${reply.slice(0, 400)}`), { status });
    return path === "/metrics" ? reply : JSON.parse(reply);
  }

  createNamespace(name) {
    return this.call("POST", "/api/v1/namespaces", { metadata: { name } });
  }

  /** Until the driver is closed. */
  watch(path, onObject) {
    const follow = async () => {
      for (let version = ""; !this.#session.destroyed; ) {
        const input = this.#session.request({ ":path": `${path}?watch=1&resourceVersion=${version}`, ...this.#auth });
        for await (const line of createInterface({ input })) {
          const { type, object } = JSON.parse(line);
          version = type === "ERROR" ? "" : object.metadata.resourceVersion;
          if (type !== "ERROR") onObject(object);
        }
      }
    };
    follow().catch((error) => this.#session.destroyed || console.error(error));
  }

  /** The write requests that the API server has counted from anyone else, but for Events and Leases. */
  async controllerWrites() {
    const rows = (await this.call("GET", "/metrics")).split("\n");
    const writes = rows.filter((row) => /^apiserver_request_total.*verb="(POST|PUT|PATCH|APPLY|DELETE)"/.test(row));
    const counted = writes.filter((row) => !/resource="(leases|events)"/.test(row));
    return counted.reduce((sum, row) => sum + Number(row.split(" ").at(-1)), 0) - this.#ownWrites;
  }

  async serverCpuSeconds() {
    return Number(/^process_cpu_seconds_total (\S+)/m.exec(await this.call("GET", "/metrics"))[1]);
  }

  async quiet() {
    for (let before = -1, now; (now = await this.controllerWrites()) !== before; before = now) await sleep(QUIET_MS);
  }

  /** Seconds and the controller's writes from `start` until `isDone`, and its later writes until it falls quiet. */
  async timed(start, isDone = () => true) {
    await this.quiet();
    const writesBefore = await this.controllerWrites();
    const cpuBefore = await this.serverCpuSeconds();
    const began = performance.now();
    await start();
    await until(isDone);
    const seconds = (performance.now() - began) / 1000;
    const writesAtEnd = await this.controllerWrites();
    const serverCpuSeconds = (await this.serverCpuSeconds()) - cpuBefore;
    await this.quiet();
    const laterWrites = (await this.controllerWrites()) - writesAtEnd;
    return { seconds, writes: writesAtEnd - writesBefore, laterWrites, serverCpuSeconds };
  }

  /** By type, as another controller would. */
  async setConditions(path, reasons, known?) {
    for (let current = known; ; current = undefined) {
      current ??= await this.call("GET", path);
      const { generation, resourceVersion } = current.metadata;
      const fresh = Object.entries(reasons).map(([type, reason]) => condition(type, reason, generation));
      const kept = (current.status?.conditions ?? []).filter(({ type }) => !(type in reasons));
      const body = { metadata: { resourceVersion }, status: { conditions: [...kept, ...fresh] } };
      try {
        return await this.call("PATCH", `${path}/status`, body);
      } catch (error) {
        if (error.status !== 409) throw error;
      }
    }
  }
}

export function condition(type, reason, observedGeneration?) {
  const lastTransitionTime = formatTime(Date.now());
  return { type, reason, observedGeneration, status: "True", message: reason, lastTransitionTime };
}

export const holds = (object, type) =>
  object.status?.conditions?.some((condition) => condition.type === type && condition.status === "True");

export async function each(items, action, width = 24) {
  const shared = items.values();
  const worker = async () => {
    for (const item of shared) await action(item);
  };
  await Promise.all(Array.from({ length: width }, worker));
}

export async function until(isDone) {
  while (!isDone()) await sleep(1);
}

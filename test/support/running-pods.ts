import { expect, vi } from "vitest";
import { outsideWatcher } from "./faults/watcher.ts";

/** For `testSandbox`. The real Job controller makes real Pods, which count as running until a test ends them. */
export const POD_CONTROLLERS = ["job", "garbagecollector"];

const UNITS = { "": 1, m: 0.001, k: 1e3, M: 1e6, G: 1e9, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30 };

function amountOf(quantity = "0") {
  const [, digits, unit] = /^([\d.]+)([a-zA-Z]*)$/.exec(quantity) ?? [];
  if (!(unit in UNITS)) throw new Error(`The watcher cannot read the quantity ${quantity}.`);
  return Number(digits) * UNITS[unit];
}

const runs = ({ metadata, status }) => !metadata.deletionTimestamp && !["Succeeded", "Failed"].includes(status?.phase);

/**
 * Counts what the containers of a namespace's Pods request, after every change to any Pod. It reads only the API
 * server's own Pods, with their defaults filled in, and shares no code with the engine. A concurrent test passes
 * the `onTestFinished` of its own context.
 *
 *     const pods = runningPods(sandbox.api, namespace, { quota: 2 });
 *     await pods.waitFor({ first: 2 });
 *     await pods.end("first");
 *     await pods.waitFor({ second: 2 });
 *     pods.expectWithinQuota();
 */
export function runningPods(api, namespace, { quota, resource = "cpu", ...context }) {
  const path = `/api/v1/namespaces/${namespace}/pods`;
  const requestOf = ({ spec }) => sum(spec.containers.map(({ resources }) => amountOf(resources.requests?.[resource])));
  const watcher = outsideWatcher(api, path, (pods) => sum(pods.filter(runs).map(requestOf)), context.onTestFinished);
  const running = () => [...watcher.objects.values()].filter(runs);
  const jobOf = ({ metadata }) => metadata.labels?.["job-name"] ?? metadata.generateName ?? metadata.name;
  const of = (job) => running().filter((pod) => jobOf(pod) === job);
  const byJob = () => Object.fromEntries(running().map((pod) => [jobOf(pod), of(jobOf(pod)).length]));

  return {
    /** The running Pods of one Job, even if it is gone. */
    of,
    /** How many Pods run now, by the name of their Job. */
    byJob,
    /** The most that was ever requested at once. */
    peak: () => watcher.peak,
    /** Waits until exactly these Jobs run, each with that many Pods. */
    waitFor: (counts) => vi.waitFor(() => expect(byJob()).toEqual(counts), { timeout: 60_000 }),
    /** Plays the kubelet: ends all the running Pods of a Job, or `count` of them. */
    async end(job, { count = Infinity, phase = "Succeeded" } = {}) {
      for (const { metadata } of of(job).slice(0, count)) {
        const request = { method: "PATCH", contentType: "application/merge-patch+json", body: { status: { phase } } };
        expect(await api.send({ ...request, path: `${path}/${metadata.name}/status` })).toMatchObject({ status: 200 });
      }
    },
    /** A watcher that never saw a Pod has checked nothing, so that fails too. */
    expectWithinQuota() {
      expect(watcher.peak).toBeGreaterThan(0);
      expect(watcher.peak).toBeLessThanOrEqual(quota);
    },
  };
}

const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0);

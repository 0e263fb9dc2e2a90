import middy from "@middy/core";
import pLimit from "p-limit";
import * as z from "zod";
import type { Ports } from "#runtime/ports.ts";
import { isBridgeSilent, resyncScope } from "#runtime/reconcile/resync.ts";
import { allScopes } from "#runtime/scopes.ts";

const CONCURRENCY = 25;

const ScheduledEvent = z.object({ time: z.iso.datetime() });

export function resync(ports: Ports) {
  return middy<unknown, void>().handler(async (event) => {
    const scheduledAt = Date.parse(ScheduledEvent.parse(event).time);
    const limit = pLimit(CONCURRENCY);
    const scopes = await allScopes(ports);
    const results = await Promise.allSettled(scopes.map((scope) => limit(resyncScope, ports, scope, scheduledAt)));
    const clusters = new Set(scopes.map(({ cluster }) => cluster));
    const silent = await limit.map(clusters, (cluster) => isBridgeSilent(ports, cluster));
    ports.meter?.("SilentBridges", silent.filter(Boolean).length);
    const failures = results.filter((result) => result.status === "rejected").map(({ reason }): unknown => reason);
    if (failures.length > 0)
      throw new AggregateError(failures, `${failures.length} of ${scopes.length} scopes were not resynced.`);
  });
}

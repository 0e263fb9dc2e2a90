import { randomUUID } from "node:crypto";
import * as z from "zod";
import { Bytes, compress, decompress, parseStored, putStored } from "#journal/format.ts";
import type { Table } from "#journal/store.ts";
import { digest } from "#util/json.ts";
import type { Ports } from "#runtime/ports.ts";
import type { Scope } from "#runtime/scopes.ts";
import { type AdminRequest, AdminResult } from "./results.ts";

const POLL_MS = 100;
const FIRST_REPEAT_MS = 2500;

type Request<E = AdminRequest> = E extends AdminRequest ? Omit<E, "since" | "id"> : never;

const ResultItem = z.object({ id: z.string(), body: Bytes });

const resultKey = (scope: Scope, { kind }: AdminRequest) => ({ pk: `scope#${scope.id}`, sk: `errand#${kind}` });

export async function readResult(table: Table, scope: Scope, errand: AdminRequest): Promise<AdminResult | undefined> {
  const item = await table.get(resultKey(scope, errand));
  const stored = item && parseStored(ResultItem, item);
  return stored && stored.id === errand.id ? AdminResult.parse(decompress(stored.body)) : undefined;
}

export async function writeResult(
  table: Table,
  scope: Scope,
  errand: AdminRequest,
  result: AdminResult,
): Promise<void> {
  if (errand.id) await putStored(table, resultKey(scope, errand), { id: errand.id, body: compress(result) });
}

const RequestItem = z.object({ digest: z.string() });

const requestKey = (scope: Scope) => ({ pk: `scope#${scope.id}`, sk: "request#leave" });

/** Leaving removes webhooks and finalizers. `ingest` and `resync` can send any message, but cannot write this item. */
export async function isGenuine(table: Table, scope: Scope, errand: AdminRequest): Promise<boolean> {
  if (!clearsOut(errand)) return true;
  const item = await table.get(requestKey(scope));
  return item !== undefined && parseStored(RequestItem, item).digest === digest(errand);
}

function clearsOut(errand: AdminRequest): boolean {
  return errand.kind === "leave" && !errand.dryRun;
}

/** Has `reconcile` run the errand. It is sent again while no result comes, since a message may be lost or dropped. */
export async function sendAndWait(
  ports: Ports,
  scope: Scope,
  request: Request,
  timeoutMs: number,
): Promise<AdminResult> {
  const { clock, queue, table } = ports;
  const errand = { ...request, since: scope.registeredMode.since, id: randomUUID() };
  if (clearsOut(errand)) await putStored(table, requestKey(scope), { digest: digest(errand) });
  const began = clock.now();
  for (let sendAfterMs = 0; clock.now() - began < timeoutMs; await clock.sleep(POLL_MS)) {
    const result = await readResult(table, scope, errand);
    if (result) return result;
    if (clock.now() - began < sendAfterMs) continue;
    await queue.send({ scope: scope.id, errand });
    sendAfterMs = 2 * sendAfterMs + FIRST_REPEAT_MS;
  }
  return { problem: `The reconcile function did not report within ${Math.round(timeoutMs / 1000)} s. See its log.` };
}

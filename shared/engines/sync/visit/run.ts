import { Failure } from "#toolkit/answers.ts";
import { Client } from "../client.ts";
import { TOKEN_REQUESTS } from "../integrations.ts";
import type { Site } from "../sites.ts";
import { finishChores } from "../writing/finish.ts";
import { converge } from "./converge.ts";
import { type Bucket, takeInventory } from "./inventory.ts";
import { keepNamespace, type Presence } from "./namespace.ts";
import { prune } from "./prune.ts";
import { Report } from "./report.ts";
import { takeTurns } from "./turns.ts";
import type { VisitContext, Visit } from "./visit.ts";
import { wantsOf } from "./wants.ts";

/** What other objects refer to goes first. */
const FOUNDATIONS = new Set([
  "CustomResourceDefinition",
  "ServiceAccount",
  "Secret",
  "ConfigMap",
  "Role",
  "ClusterRole",
]);

/** A visit that has read what is live, and has yet to apply or prune any object. */
export interface BegunVisit {
  report: Report;
  /** Leaves alone the objects of the integrations that it is given. */
  finish(skipped?: ReadonlySet<string>): Promise<Report>;
}

interface Stock {
  visit: Visit;
  presence: Presence;
  buckets: Bucket[];
}

/** Makes one site hold what the tree declares, or in a dry run finds out what that would take. */
export async function visitSite(context: VisitContext, site: Site): Promise<Report> {
  return (await beginVisit(context, site)).finish();
}

export async function beginVisit(context: VisitContext, site: Site): Promise<BegunVisit> {
  const report = new Report(site);
  let stock: Stock | undefined;
  try {
    const client = new Client(await context.reach(site.cluster, report.privileged));
    await client.served();
    stock = await report.attempt(() => takeStock({ ...context, ...site, client, report }));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    report.error(error.message, "cluster");
  }
  return {
    report,
    async finish(skipped = new Set()) {
      await report.attempt(() => stock && realize(withoutObjectsOf(skipped, stock)));
      return report;
    },
  };
}

async function takeStock(visit: Visit): Promise<Stock | undefined> {
  const { namespace, report } = visit;
  const presence = namespace ? await keepNamespace(visit, namespace) : "present";
  if (namespace?.delete) return undefined;

  const isEmpty = presence === "missing" || (presence === "new" && visit.dryRun);
  const buckets = await takeInventory(visit, await wantsOf(visit), isEmpty);
  report.counts.push(...buckets.flatMap(countOf));
  return { visit, presence, buckets };
}

/** A skipped bucket keeps what it desires, so that no other integration prunes that. */
function withoutObjectsOf(skipped: ReadonlySet<string>, stock: Stock): Stock {
  const { report } = stock.visit;
  const buckets = stock.buckets.map((bucket) => {
    const { name } = bucket.want.integration;
    if (!skipped.has(name)) return bucket;
    report.isUnfinished = true;
    report.warn(`skipping realize_data for cluster with errors: a read failed, so ${name} changes nothing.`, "cluster");
    return { ...bucket, pairs: [], live: new Map() };
  });
  return { ...stock, buckets };
}

async function realize({ visit, presence, buckets }: Stock): Promise<void> {
  const pairs = buckets.flatMap((bucket) => bucket.pairs);
  for (const isFirst of [true, false]) {
    const wave = pairs.filter(({ desired }) => FOUNDATIONS.has(desired.kind) === isFirst);
    await takeTurns(visit, wave, (pair) => converge(visit, pair, presence));
  }
  if (presence === "missing") return;
  if (visit.namespace) await finishChores(visit, visit.namespace.name);
  await prune(visit, buckets);
}

function countOf({ want: { integration, isIdle }, kind, live, desired }: Bucket) {
  if (isIdle || integration === TOKEN_REQUESTS) return [];
  return { integration: integration.name, kind, current: live.size, desired: desired.length };
}

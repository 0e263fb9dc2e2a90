import { Failure } from "#toolkit/answers.ts";
import { openClient } from "../client.ts";
import { TOKEN_REQUESTS } from "../integrations.ts";
import type { Tally } from "../planning/holds.ts";
import type { Site } from "../sites.ts";
import { finishChores } from "../writing/finish.ts";
import { converge } from "./converge.ts";
import { type Deletion, endHolds, holdAccidents, weighDeletions } from "./deletions.ts";
import { type Bucket, takeInventory } from "./inventory.ts";
import { leftoversIn } from "./leftovers.ts";
import { keepNamespace, type KeptNamespace } from "./namespace.ts";
import { prune } from "./prune.ts";
import { Report } from "./report.ts";
import { takeTurns } from "./turns.ts";
import type { Visit, VisitContext } from "./visit.ts";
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

/** What the caller's other sites on the cluster have found. */
interface Neighbours {
  /** Undefined for a site that has yet to be counted. */
  tallies: () => (Tally | undefined)[];
  /** The integrations whose objects are to be left alone. */
  skipped?: ReadonlySet<string>;
}

/** A visit that has read what is live, and has yet to apply or delete any object. */
export interface BegunVisit {
  report: Report;
  finish(neighbours: Neighbours): Promise<Report>;
}

interface Stock {
  visit: Visit;
  namespace: KeptNamespace;
  buckets: Bucket[];
  deletions: Deletion[];
}

/** Begins to make one site hold what the tree declares, or in a dry run to find out what that would take. */
export async function beginVisit(context: VisitContext, site: Site): Promise<BegunVisit> {
  const report = new Report(site);
  let stock: Stock | undefined;
  try {
    const client = openClient(await context.reach(site.cluster, report.privileged), context);
    await client.discoverAll();
    stock = await report.attempt(() => takeStock({ ...context, ...site, client, report }));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    report.error(error.message, "cluster");
  }
  return {
    report,
    async finish({ tallies, skipped = new Set() }) {
      await report.attempt(() => stock && realize(withoutObjectsOf(skipped, stock), tallies));
      return report;
    },
  };
}

async function takeStock(visit: Visit): Promise<Stock> {
  const namespace: KeptNamespace = visit.namespace
    ? await keepNamespace(visit, visit.namespace)
    : { presence: "present" };
  const { presence, going } = namespace;
  const isEmpty = presence === "missing" || (presence === "new" && visit.isObserving);
  const buckets = visit.namespace?.delete ? [] : await takeInventory(visit, await wantsOf(visit), isEmpty);
  visit.report.counts.push(...buckets.flatMap(countOf));

  const pruned = presence === "missing" ? [] : leftoversIn(visit, buckets);
  const deletions = await weighDeletions(
    visit,
    going ? [going] : pruned,
    buckets.flatMap(({ pairs }) => pairs),
  );
  return { visit, namespace, buckets, deletions };
}

function withoutObjectsOf(skipped: ReadonlySet<string>, stock: Stock): Stock {
  const { report } = stock.visit;
  const buckets = stock.buckets.map((bucket) => {
    const { name } = bucket.want.integration;
    if (!skipped.has(name)) return bucket;
    report.isUnfinished = true;
    report.warn(`skipping realize_data for cluster with errors: a read failed, so ${name} changes nothing.`, "cluster");
    return { ...bucket, pairs: [] };
  });
  return { ...stock, buckets, deletions: stock.deletions.filter(({ integration }) => !skipped.has(integration)) };
}

async function realize({ visit, namespace, buckets, deletions }: Stock, tallies: Neighbours["tallies"]): Promise<void> {
  const { presence, staying } = namespace;
  await holdAccidents(visit, deletions, tallies);
  const pairs = buckets.flatMap((bucket) => bucket.pairs);
  for (const isFirst of [true, false]) {
    const wave = pairs.filter(({ desired }) => FOUNDATIONS.has(desired.kind) === isFirst);
    await takeTurns(visit, wave, (pair) => converge(visit, pair, presence));
  }
  await endHolds(visit, staying ? [staying, ...pairs] : pairs);
  if (visit.namespace && presence !== "missing") await finishChores(visit, visit.namespace.name);
  await prune(visit, deletions);
}

function countOf({ want: { integration, isIdle }, kind, live, desired }: Bucket) {
  if (isIdle || integration === TOKEN_REQUESTS) return [];
  return { integration: integration.name, kind, current: live.size, desired: desired.length };
}

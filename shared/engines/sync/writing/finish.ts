import { Failure } from "#toolkit/answers.ts";
import { CONFIG_MAPS, DEPLOYMENTS, SECRETS, STATEFUL_SETS } from "../names.ts";
import { Live } from "../objects.ts";
import type { Visit } from "../visit/visit.ts";
import type { Chore, Recycle } from "./chores.ts";
import { Recycler } from "./recycle.ts";
import { drain, resize } from "./workloads.ts";

/** Does what this visit's writes call for, and what an interrupted one left. A dry run only names the restarts. */
export async function finishChores(visit: Visit, namespace: string): Promise<void> {
  const { chores, report } = visit;
  const recycler = new Recycler(visit, namespace);
  for (const chore of chores.foreseen) {
    try {
      noteRestarts(visit, chore, await recycler.recycle(chore));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      report.warn(`cannot tell what ${chore.kind} ${chore.name} would restart: ${error.message}`);
    }
  }
  if (visit.isObserving) return;

  // A write that has not happened by the end of a clean visit is no longer wanted.
  const { isClean } = report;
  const closed: Chore[] = [];
  for (const chore of chores.open) {
    const isDone = await report.attempt(() => finish(visit, recycler, namespace, chore));
    if (isDone || (isDone === false && isClean)) closed.push(chore);
  }
  await chores.close(closed);
}

/** False where the write that it follows has not happened. */
async function finish(visit: Visit, recycler: Recycler, namespace: string, chore: Chore): Promise<boolean> {
  const { client } = visit;
  const target = { namespace, name: chore.name };
  if (chore.step === "recycle") {
    const live = await client.get(Live, chore.kind === "Secret" ? SECRETS : CONFIG_MAPS, target);
    if (!live || live.metadata.resourceVersion === chore.before) return false;
    noteRestarts(visit, chore, await recycler.recycle(chore));
    return true;
  }
  const live = await client.get(Live, chore.step === "drain" ? DEPLOYMENTS : STATEFUL_SETS, target);
  if (!live || live.metadata.uid === chore.before) return false;
  await (chore.step === "drain" ? drain(client, live, chore) : resize(client, live, chore));
  return true;
}

function noteRestarts({ report }: Visit, { kind, name }: Recycle, restarts: string[]): void {
  const finding = report.findings.find((one) => one.resource?.kind === kind && one.name === name);
  if (finding && restarts.length > 0) finding.restarts = restarts;
}

import { namesUnknownFields, Refused } from "#toolkit/answers.ts";
import { goJson } from "#util/go-json.ts";
import { Live, Unstored } from "../objects.ts";
import type { Change } from "../planning/changes.ts";
import { comparable } from "../planning/compare.ts";
import { block, type Finding } from "../visit/report.ts";
import type { Visit } from "../visit/visit.ts";
import type { Application } from "./application.ts";
import { checkMayRecreate, describeRecovery, recover, recoveryFor } from "./recover.ts";

export interface Preview {
  changes: Change[];
  changesNothing?: boolean;
  approximate?: boolean;
  remark?: string;
}

/** Statuses with which a server judges the object, and not the caller or the moment. */
const VERDICTS = new Set([400, 413, 415, 422]);

const APPROXIMATE = "It seems to differ. That is approximate, since the server would not dry-run the apply.";

/** What applying would do, as the server itself tells where it will. An unknown field fails, as the apply would. */
export async function preview(visit: Visit, application: Application): Promise<Preview> {
  const { client } = visit;
  const { live } = application;
  if (!live) {
    // A creation is often refused for what the same run would create first, such as its namespace.
    await client.dryRun(Unstored, application.create()).catch((error: unknown) => {
      if (!(error instanceof Refused) || namesUnknownFields(error)) throw error;
    });
    return { changes: application.changes() };
  }
  try {
    const answer = await client.dryRun(Live, application.patch(live)).catch((error: unknown) => {
      if (recoveryFor(error, application) !== "replace") throw error;
      return client.dryRun(Live, application.replace(live));
    });
    const changesNothing = goJson(comparable(answer)) === goJson(comparable(live));
    return { changes: application.changes(answer), changesNothing };
  } catch (error) {
    if (!(error instanceof Refused) || error.refusal.status === 409 || error.refusal.unknownFields) throw error;
    const changes = application.changes();
    const recovery = recoveryFor(error, application);
    if (recovery) await checkMayRecreate(visit, application, recovery);
    if (recovery) return { changes, remark: describeRecovery(recovery) };
    if (!VERDICTS.has(error.refusal.status)) return { changes, approximate: true, remark: APPROXIMATE };
    return { changes, remark: `The server would refuse it: ${error.refusal.message}` };
  }
}

/** Answers with the object as applied, or with nothing while the old one has yet to go. */
export async function apply(visit: Visit, application: Application, finding: Finding): Promise<Live | undefined> {
  const { client, chores, report } = visit;
  const { live, recycles } = application;
  if (recycles) await chores.add(recycles);
  let answer: Live | undefined;
  try {
    answer = await client.write(Live, live ? application.patch(live) : application.create());
    finding.changes = application.changes(live && answer);
  } catch (error) {
    const recovery = recoveryFor(error, application);
    if (!recovery) throw error;
    finding.changes = application.changes();
    answer = await recover(visit, application, recovery);
    finding.remark = describeRecovery(recovery);
  }
  if (answer) {
    Object.assign(finding, { outcome: "done", written: answer.metadata.resourceVersion, holder: visit.options.caller });
  } else {
    report.waits.add("removal");
    block(finding, "It has to be deleted first, and is created again once it is gone.");
  }
  return answer;
}

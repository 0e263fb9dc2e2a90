import type { Task } from "#contract/engine.ts";
import { describeObject } from "#kube/object.ts";
import { wasRefusedWith } from "#toolkit/answers.ts";
import type { Model } from "../model.ts";
import { Client } from "./client.ts";
import type { Pairing } from "./pairing.ts";
import { nextStep } from "./steps.ts";
import { stopWrite } from "./stop.ts";

/**
 * Suspending is what protects the quota, so nothing that a job's owner does may make it back off. It has a key of its
 * own, so that no other step's failures count, and each new version of the job makes it a new task and not a repeat.
 */
export function suspendTask(known: Pairing, why: string, model: Model): Task {
  async function suspend(client: Client, anyVersion: boolean): Promise<void> {
    const pairing = await client.reread(known);
    const step = nextStep(pairing, model);
    if (step.kind !== "stop" || pairing.job?.isSuspended) return;
    await client.write({ ...stopWrite(pairing, client.wholeJob(pairing), [], step.why), anyVersion });
  }
  return {
    key: `${describeObject(known.adapter.watch.resource, known.owner)} suspend`,
    reason: `Stop it: ${why}`,
    basis: known.job?.metadata.resourceVersion,
    async run(io) {
      const client = new Client(io, model);
      await suspend(client, false).catch((error: unknown) => {
        if (!wasRefusedWith(409, error)) throw error;
        // A stream of edits could otherwise make every attempt conflict.
        return suspend(client, true);
      });
      return {};
    },
  };
}

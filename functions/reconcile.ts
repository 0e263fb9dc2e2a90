import middy from "@middy/core";
import reportFailedRecords from "@middy/sqs-partial-batch-failure";
import type { SQSEvent, SQSRecord } from "aws-lambda";
import { messageOf } from "#util/errors.ts";
import { type ReconcilePorts, Wake } from "#runtime/ports.ts";
import { Reconciler } from "#runtime/reconcile/reconcile.ts";

export function reconcile(ports: ReconcilePorts) {
  const reconciler = new Reconciler(ports);
  const logger = (error: unknown, { body }: SQSRecord) =>
    ports.log.error("A wake failed, and will be delivered again", { wake: body, cause: messageOf(error) });

  // The passes watch the time themselves, so that they can record their work before it runs out.
  return middy<SQSEvent>({ timeoutEarlyInMillis: 0 })
    .use(reportFailedRecords({ logger }))
    .handler(({ Records }, context) => {
      const timeLeft = () => context.getRemainingTimeInMillis();
      const handle = async (body: string) => reconciler.handle(Wake.parse(JSON.parse(body)), timeLeft);
      // Equal wakes in one batch share one run.
      const runs = new Map([...new Set(Records.map(({ body }) => body))].map((body) => [body, handle(body)]));
      return Promise.allSettled(Records.map(async ({ body }) => runs.get(body)));
    });
}
